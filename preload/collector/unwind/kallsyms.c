#include "unwind/kallsyms.h"

#define LONGEST_LINE_BYTES 1024
#define LONGEST_FUNCTION_BYTES (1U << 20)
/* No symbol marks the end of a module's last function, and a module loaded later may follow it. */
#define LAST_FUNCTION_BYTES 4096U

static uint32_t add_name(struct gp_kallsyms *kallsyms, const char *name, size_t length)
{
	size_t at = kallsyms->names.count;
	char *copy = length && at < UINT32_MAX ? gp_vec_extend(&kallsyms->names, length + 1) : NULL;

	if (!copy)
		return 0;
	memcpy(copy, name, length);
	return (uint32_t)at;
}

static uint32_t add_module(struct gp_kallsyms *kallsyms, const char *name, uint32_t *last_at)
{
	size_t length = strcspn(name, "\r\n");
	const char *last = kallsyms->names.items + *last_at;

	if (!length)
		return 0;
	if (strncmp(last, name, length) != 0 || last[length])
		*last_at = add_name(kallsyms, name, length);
	return *last_at;
}

/* "address type name", then a tab and "[module]" for a module's symbol. */
static void add_line(struct gp_kallsyms *kallsyms, const char *line, uint32_t *last_module_at)
{
	char *at;
	uint64_t address = strtoull(line, &at, 16);

	/* Addresses read as 0 without the right to see them. __pfx_ marks the padding before a function. */
	if (!address || at[0] != ' ' || !at[1] || at[2] != ' ' ||
	    !strncmp(at + 3, "__pfx_", strlen("__pfx_")))
		return;

	const char *name = at + 3;
	size_t length = strcspn(name, " \t\r\n");
	struct gp_kernel_symbol *symbol = gp_vec_push(&kallsyms->symbols);

	if (!symbol)
		return;
	symbol->address = address;
	symbol->name_at = strchr("tTwW", at[1]) ? add_name(kallsyms, name, length) : 0;
	symbol->module_at =
		add_module(kallsyms, name + length + strspn(name + length, " \t"), last_module_at);
}

static int by_address(const void *a, const void *b)
{
	const struct gp_kernel_symbol *first = a, *second = b;

	if (first->address != second->address)
		return first->address < second->address ? -1 : 1;
	return (first->name_at > second->name_at) - (first->name_at < second->name_at);
}

void gp_kallsyms_read(struct gp_kallsyms *kallsyms, FILE *text)
{
	char line[LONGEST_LINE_BYTES];
	uint32_t last_module_at = 0;

	if (!gp_vec_push(&kallsyms->names))
		return;
	while (fgets_unlocked(line, sizeof(line), text))
		add_line(kallsyms, line, &last_module_at);

	/* Only modules come out of order, and they come last. */
	size_t sorted = 1;

	while (sorted < kallsyms->symbols.count &&
	       kallsyms->symbols.items[sorted - 1].address <= kallsyms->symbols.items[sorted].address)
		sorted++;
	if (sorted < kallsyms->symbols.count)
		gp_vec_sort(&kallsyms->symbols, by_address);
}

void gp_kallsyms_free(struct gp_kallsyms *kallsyms)
{
	gp_vec_free(&kallsyms->symbols);
	gp_vec_free(&kallsyms->names);
}

const struct gp_kernel_symbol *gp_kallsyms_find(const struct gp_kallsyms *kallsyms, uint64_t address)
{
	const struct gp_kernel_symbol *symbols = kallsyms->symbols.items;
	size_t end = gp_bisect(i, kallsyms->symbols.count, symbols[i].address <= address);

	if (!end)
		return NULL;

	const struct gp_kernel_symbol *symbol = &symbols[end - 1];
	bool is_last = end == kallsyms->symbols.count || symbols[end].module_at != symbol->module_at;

	if (address - symbol->address >= (is_last ? LAST_FUNCTION_BYTES : LONGEST_FUNCTION_BYTES))
		return NULL;
	while (!symbol->name_at && symbol > symbols && symbol[-1].address == symbol->address)
		symbol--;
	return symbol->name_at ? symbol : NULL;
}
