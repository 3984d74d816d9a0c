/* The version of NVIDIA's kernel module. Reading it wakes no GPU. */
#ifndef GP_SYS_NVIDIA_H
#define GP_SYS_NVIDIA_H
#include <stddef.h>
#include <stdint.h>

/* Each gives "595.45.04" and returns 595; or returns 0. */
uint32_t gp_driver_parse_version(const char *line, char *version, size_t size_bytes);
uint32_t gp_driver_read_version(char *version, size_t size_bytes);

#endif
