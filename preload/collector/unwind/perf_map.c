#include "unwind/perf_map.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_FUNCTIONS (1U << 17)
#define LONGEST_LINE_BYTES 512U
#define CHUNK_BYTES (64U << 10)
#define MOST_CHUNKS_AT_ONCE 64
#define LARGEST_FILE_BYTES (1U << 30)

static void forget_oldest(struct gp_perf_map *map, size_t count)
{
	for (size_t i = 0; i < map->functions.count; i++) {
		if (i < count)
			free(map->functions.items[i].name);
		else
			map->functions.items[i - count] = map->functions.items[i];
	}
	map->functions.count -= count;
}

static void add(struct gp_perf_map *map, uint64_t start, uint64_t end, const char *name)
{
	if (map->functions.count == MOST_FUNCTIONS)
		forget_oldest(map, MOST_FUNCTIONS / 2);

	char *copy = strdup(name);
	struct gp_generated_function *function = copy ? gp_vec_push(&map->functions) : NULL;

	if (!function) {
		free(copy);
		return;
	}
	*function = (struct gp_generated_function){ start, end, copy };
	if (!map->new_end || start < map->new_start)
		map->new_start = start;
	if (end > map->new_end)
		map->new_end = end;
}

static bool take_number(char **at, uint64_t *number)
{
	*at += strspn(*at, " \t");
	if (!isxdigit((unsigned char)**at))
		return false;
	*number = strtoull(*at, at, 16);
	return isblank((unsigned char)**at);
}

/* "START SIZE name", in hexadecimal. */
static void parse_line(struct gp_perf_map *map, const char *text, size_t length)
{
	char line[LONGEST_LINE_BYTES + 1], *at = line;
	uint64_t start, size_bytes;

	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	memcpy(line, text, length);
	line[length] = '\0';
	if (!take_number(&at, &start) || !take_number(&at, &size_bytes) || start + size_bytes <= start)
		return;
	at += strspn(at, " \t");
	for (char *letter = at; *letter; letter++)
		if (iscntrl((unsigned char)*letter))
			*letter = '?';
	if (*at)
		add(map, start, start + size_bytes, at);
}

size_t gp_perf_map_parse(struct gp_perf_map *map, const char *text, size_t size_bytes)
{
	size_t done = 0;

	while (done < size_bytes) {
		const char *end = memchr(text + done, '\n', size_bytes - done);
		size_t length = end ? (size_t)(end - text) - done : size_bytes - done;

		if (!end && length < LONGEST_LINE_BYTES)
			break;
		if (!map->is_in_long_line)
			parse_line(map, text + done,
				   length < LONGEST_LINE_BYTES ? length : LONGEST_LINE_BYTES);
		map->is_in_long_line = !end;
		done += length + (end != NULL);
	}
	return done;
}

/* The process's number in its own namespace, and the user that owns the files it makes. */
static bool read_identity(pid_t tid, unsigned long *pid, unsigned long *user)
{
	char path[32], line[512];

	snprintf(path, sizeof(path), "/proc/%d/status", tid);

	FILE *status = fopen(path, "re");

	if (!status)
		return false;
	while (fgets(line, sizeof(line), status)) {
		const char *last = strrchr(line, '\t');

		if (last && (!strncmp(line, "Tgid:", 5) || !strncmp(line, "NStgid:", 7)))
			*pid = strtoul(last, NULL, 10);
		else if (last && !strncmp(line, "Uid:", 4))
			*user = strtoul(last, NULL, 10);
	}
	fclose(status);
	return *pid;
}

/* Anyone can plant a file or a link in /tmp, and opening a device can have effects. */
static int open_if_changed(const struct gp_perf_map *map, pid_t tid, struct stat *status)
{
	unsigned long pid = 0, user = (uid_t)-1;
	char path[80];

	if (!read_identity(tid, &pid, &user))
		return -1;
	snprintf(path, sizeof(path), "/proc/%d/root/tmp/perf-%lu.map", tid, pid);
	if (lstat(path, status) || !S_ISREG(status->st_mode) ||
	    (status->st_ino == map->inode && (uint64_t)status->st_size == map->read_bytes))
		return -1;

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	if (fd < 0 || (!fstat(fd, status) && S_ISREG(status->st_mode) && status->st_uid == user))
		return fd;
	close(fd);
	return -1;
}

void gp_perf_map_refresh(struct gp_perf_map *map, pid_t tid)
{
	struct stat status;
	char text[CHUNK_BYTES];
	int fd = open_if_changed(map, tid, &status);

	map->new_start = map->new_end = 0;
	if (fd < 0)
		return;
	if (status.st_ino != map->inode || (uint64_t)status.st_size < map->read_bytes) {
		map->inode = status.st_ino;
		map->read_bytes = 0;
		map->is_in_long_line = false;
	}
	for (int i = 0; i < MOST_CHUNKS_AT_ONCE && map->read_bytes < LARGEST_FILE_BYTES; i++) {
		ssize_t got = pread(fd, text, sizeof(text), (off_t)map->read_bytes);

		map->read_bytes += gp_perf_map_parse(map, text, got > 0 ? (size_t)got : 0);
		if (got < (ssize_t)sizeof(text))
			break;
	}
	close(fd);
}

void gp_perf_map_inherit(struct gp_perf_map *map, const struct gp_perf_map *parent)
{
	gp_each(function, &parent->functions)
		add(map, function->start, function->end, function->name);
}

void gp_perf_map_clear(struct gp_perf_map *map)
{
	forget_oldest(map, map->functions.count);
	gp_vec_free(&map->functions);
	*map = (struct gp_perf_map){ 0 };
}

const struct gp_generated_function *gp_perf_map_find(const struct gp_perf_map *map, uint64_t address)
{
	for (size_t i = map->functions.count; i--;)
		if (map->functions.items[i].start <= address && address < map->functions.items[i].end)
			return &map->functions.items[i];
	return NULL;
}
