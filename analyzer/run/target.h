/* Whether the dynamic loader will put a preloaded library into a program. */
#ifndef GP_TARGET_H
#define GP_TARGET_H

/* NULL if it will, or if that cannot be told; otherwise the cause and the remedy, to follow "it is".
 * A script is judged by its interpreter. */
const char *gp_target_obstacle(const char *path);

#endif
