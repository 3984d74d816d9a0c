/* Code that is loaded with RTLD_DEEPBIND prefers its own libraries' symbols to this library's. So its
 * references are pointed here once the loader has bound them, and before its constructors run. */
#ifndef GP_HOST_DEEP_BINDING_H
#define GP_HOST_DEEP_BINDING_H

/* Before the calling thread loads a file in that way. */
void gp_deep_binding_expect(const char *file);

/* Once the thread's load must be over: if it went by unseen, says that calls may be missing. */
void gp_deep_binding_settle(void);

/* Says so of any other code. */
void gp_calls_note_bypass(void);

#endif
