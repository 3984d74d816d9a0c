/* Keeps a flood of NVTX names from using up the room that the others need. */
#ifndef GP_HOST_RANGE_NAMES_H
#define GP_HOST_RANGE_NAMES_H
#include <stddef.h>
#include <stdint.h>

/* The name that such a range is counted under: its own, or one that it shares with others of its form. A
 * text that has once had its own keeps it, and one that was once refused never gets it. */
uint16_t gp_name_of_range(const char *text, size_t length);

#endif
