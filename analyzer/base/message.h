/* One-line messages on stderr. Control characters in them are shown as \xNN. */
#ifndef GP_MESSAGE_H
#define GP_MESSAGE_H
#include <errno.h>

void gp_message_set_program(const char *name);

__attribute__((format(printf, 1, 2))) void gp_say(const char *format, ...);

/* Between these two, nothing is printed. The last message is returned, or "", and lasts until the next hold.
 */
void gp_message_hold(void);
const char *gp_message_release(void);

#define gp_warn(...) gp_say("warning: " __VA_ARGS__)

/* Name the object, the cause and the remedy. Each is a negative errno, to return. */
#define gp_fail(...) (gp_say(__VA_ARGS__), -EINVAL)
#define gp_fail_memory() (gp_say("out of memory; select less of the input, or free some"), -ENOMEM)

#endif
