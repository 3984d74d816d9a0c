#include "gp_session.h"

size_t gp_slot_offset(uint32_t index, uint32_t ring_bytes)
{
	return GP_CONTROL_BYTES + index * (GP_SLOT_HEAD_BYTES + ring_bytes);
}

struct gp_slot *gp_slot_map(struct gp_control *control, uint32_t index, uint32_t ring_bytes)
{
	long start = syscall(SYS_mremap, control, 0L, gp_slot_offset(index + 1, ring_bytes), MREMAP_MAYMOVE);

	if (start == -1)
		return NULL;
	syscall(SYS_munmap, start, gp_slot_offset(index, ring_bytes));
	return (struct gp_slot *)(start + gp_slot_offset(index, ring_bytes));
}

struct gp_ring_end gp_slot_ring(struct gp_slot *slot, uint32_t ring_bytes)
{
	return (struct gp_ring_end){ &slot->ring, (char *)slot + GP_SLOT_HEAD_BYTES, ring_bytes, 0 };
}

void gp_hex_format(char *text, uint64_t number)
{
	for (int i = 0; i < GP_HEX_DIGITS; i++)
		text[i] = "0123456789abcdef"[number >> 4 * (GP_HEX_DIGITS - 1 - i) & 15];
}

bool gp_hex_parse(const char *text, uint64_t *number)
{
	*number = 0;
	for (int i = 0; i < GP_HEX_DIGITS; i++) {
		bool is_letter = text[i] >= 'a' && text[i] <= 'f';

		if (!is_letter && (text[i] < '0' || text[i] > '9'))
			return false;
		*number = *number << 4 | (uint64_t)(is_letter ? text[i] - 'a' + 10 : text[i] - '0');
	}
	return true;
}

void gp_session_format(char text[GP_SESSION_TEXT_BYTES], const struct gp_session *session)
{
	uint64_t words[GP_SESSION_WORDS];

	memcpy(words, session, sizeof(words));
	for (size_t i = 0; i < GP_SESSION_WORDS; i++)
		gp_hex_format(text + i * GP_HEX_DIGITS, words[i]);
	text[GP_SESSION_TEXT_BYTES - 1] = '\0';
}

bool gp_session_parse(const char *text, struct gp_session *session)
{
	uint64_t words[GP_SESSION_WORDS];

	for (size_t i = 0; i < GP_SESSION_WORDS; i++)
		if (!text || !gp_hex_parse(text + i * GP_HEX_DIGITS, &words[i]))
			return false;
	memcpy(session, words, sizeof(words));
	return true;
}

uint64_t gp_session_rank(struct gp_rank rank)
{
	return rank.known ? rank.number + 1 : 0;
}

uint64_t gp_session_output_hash(const char *output)
{
	uint64_t hash = 0;

	for (const char *at = output; at && *at; at++)
		hash = (hash + (unsigned char)*at) * UINT64_C(0x9e3779b97f4a7c15) + 1;
	return hash;
}

socklen_t gp_socket_address(struct sockaddr_un *address, uint64_t number)
{
	static const char prefix[] = "\0gpuprof-";

	address->sun_family = AF_UNIX;
	memcpy(address->sun_path, prefix, sizeof(prefix) - 1);
	gp_hex_format(address->sun_path + sizeof(prefix) - 1, number);
	return offsetof(struct sockaddr_un, sun_path) + sizeof(prefix) - 1 + GP_HEX_DIGITS;
}

void gp_request_file_name(char name[GP_REQUEST_NAME_BYTES], const struct gp_file_header *header, bool pauses)
{
	memset(name, 0, GP_REQUEST_NAME_BYTES);
	gp_config_append(name, GP_REQUEST_NAME_BYTES, pauses ? "umon.pause-" : "umon.resume-");

	uint64_t run;

	memcpy(&run, header->run_id, sizeof(run));
	gp_hex_format(name + strlen(name), run);
}
