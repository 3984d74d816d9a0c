/* Lines for the user. A collector that the library started gives up stderr before the program goes on,
 * since it would hold a pipe open. Later lines go to `gpuprof record`, or wait for the first process's end.
 */
#ifndef GP_OUTPUT_MESSAGES_H
#define GP_OUTPUT_MESSAGES_H
#include "gp_session.h"

#define GP_LINE_BYTES 1024

/* Connects to `gpuprof record`, if that started the program. */
void gp_messages_find_observer(void);
bool gp_messages_have_observer(void);
void gp_messages_tell_observer(enum gp_news news, const char *text);

void gp_messages_give_up_stderr(void);

/* Control characters are shown as '?'. */
__attribute__((format(printf, 1, 2))) void gp_messages_say(const char *format, ...);

/* Moves the lines that are waiting to a process's mailbox. */
void gp_messages_deliver(char mailbox[GP_MAILBOX_BYTES]);

#endif
