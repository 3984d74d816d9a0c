/* The three forms of profile text. Each has a test for a line that only it has, and a reader that takes
 * the remaining lines and returns 0, or a negative errno after a message. */
#ifndef GP_TEXT_FORMS_H
#define GP_TEXT_FORMS_H
#include "read/text/builder.h"

bool gp_text_is_report(const char *line);
int gp_text_read_report(struct gp_text_builder *builder);

bool gp_text_is_script(const struct gp_line *line);
/* A frame that comes directly below another line. */
bool gp_text_starts_stack(const struct gp_line *line);
/* A line of a sample's stack. */
bool gp_text_is_script_frame(const char *line);
int gp_text_read_script(struct gp_text_builder *builder);

/* A name and a count, which a title may be too. */
bool gp_text_is_folded(const char *line);
int gp_text_read_folded(struct gp_text_builder *builder);

#endif
