/* The kernel's functions, from text in the form of /proc/kallsyms. */
#ifndef GP_KALLSYMS_H
#define GP_KALLSYMS_H
#include <stdio.h>

#include "gp_containers.h"

struct gp_kernel_symbol {
	uint64_t address;
	uint32_t name_at;   /* in names; 0 for data, which only ends the function before it */
	uint32_t module_at; /* in names, with its brackets; 0 for the kernel itself */
};

/* Zeroed, it is empty. */
struct gp_kallsyms {
	GP_VEC(struct gp_kernel_symbol) symbols; /* in order */
	GP_VEC(char) names;
};

/* Skips the lines that it cannot use. Touches nothing else, so any thread may call it. */
void gp_kallsyms_read(struct gp_kallsyms *kallsyms, FILE *text);
/* The same for /proc/kallsyms, by way of a cache. modules_hash must change with the loaded modules. */
void gp_kallsyms_of_this_kernel(struct gp_kallsyms *kallsyms, uint64_t modules_hash);
void gp_kallsyms_free(struct gp_kallsyms *kallsyms);

/* The function that holds an address, or NULL. */
const struct gp_kernel_symbol *gp_kallsyms_find(const struct gp_kallsyms *kallsyms, uint64_t address);

#endif
