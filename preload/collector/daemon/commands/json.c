#include "daemon/commands/json.h"

#include <stdlib.h>
#include <string.h>

json_t *gp_json_text(const char *text)
{
	json_t *string = json_string(text);
	char *plain = string ? NULL : strdup(text);

	if (!plain)
		return string;
	for (char *at = plain; *at; at++)
		if (*at & 0x80)
			*at = '?';
	string = json_string(plain);
	free(plain);
	return string;
}

int gp_json_print(const char *key, json_t *value)
{
	json_t *document = json_pack("{s:i, s:o}", "schema", 1, key, value);
	int failed = json_dumpf(document, stdout, JSON_INDENT(1)) || puts("") == EOF || fflush(stdout);

	json_decref(document);
	if (failed)
		perror("gpuprof: cannot write the output");
	return failed ? 2 : 0;
}
