/* Writes a recording's umon.out files. Each file gets the entities that its observations use, so that
 * it can be read alone. Not thread-safe.
 *
 * The first failure (memory, disk) is kept: ids are 0 and nothing more is written from then on, so
 * callers check gp_writer_flush alone. -EOVERFLOW says that no room could be made within max_bytes. */
#ifndef GP_WRITER_H
#define GP_WRITER_H
#include <stdbool.h>

#include "gp_format.h"

/* Of a file that is being written to replace another. */
#define GP_REWRITE_NAME "umon.tmp"

struct gp_writer;

struct gp_writer_options {
	int directory_fd;     /* borrowed until gp_writer_close */
	bool single_file;     /* umon.out, rather than umon.out.N */
	bool first_file_only; /* first_cpu's file takes everything */
	uint32_t first_cpu;   /* its file is made at once, and takes what happened on no known CPU */
	uint64_t start_ns;
	uint64_t max_bytes; /* on disk, or 0 for no limit; see room.h */
};

/* Never replaces a file or follows a link. Holds flock(LOCK_EX) on the first file until it is closed,
 * which is how a reader knows a live recording. Returns 0 or a negative errno. */
int gp_writer_open(struct gp_writer **opened, const struct gp_writer_options *options);

/* Marks every file as whole, unless a write had failed, and frees the writer. */
int gp_writer_close(struct gp_writer *writer, uint64_t now_ns);

/* Writes all that is held. The files then cover the run up to now_ns. */
int gp_writer_flush(struct gp_writer *writer, uint64_t now_ns);

/* From the next flush on, tells readers whether to wait for the end. */
void gp_writer_set_finishing(struct gp_writer *writer, bool finishing);

const struct gp_file_header *gp_writer_header(const struct gp_writer *writer);

/* The run's record, to change in place; every flush writes it. */
struct gp_rec_run *gp_writer_run(struct gp_writer *writer);

/* Equal contents give equal ids. A string is cut at GP_MAX_NAME_BYTES; NULL and "" give 0. */
gp_id gp_writer_string(struct gp_writer *writer, const char *text);
gp_id gp_writer_module(struct gp_writer *writer, const char *path, const char *build_id, uint16_t flags);
gp_id gp_writer_function(struct gp_writer *writer, const char *name, gp_id module, uint64_t address,
			 uint16_t flags);
/* The same function, at a line of a source file. */
gp_id gp_writer_function_at(struct gp_writer *writer, gp_id function, const char *file, uint32_t line);
gp_id gp_writer_frame(struct gp_writer *writer, gp_id caller, gp_id function);
gp_id gp_writer_event(struct gp_writer *writer, const struct gp_rec_event *event);
/* Fills in the name, which may be NULL, and is cut at GP_MAX_KERNEL_NAME_BYTES. */
gp_id gp_writer_work(struct gp_writer *writer, const struct gp_rec_work *work, const char *name);
void gp_writer_note(struct gp_writer *writer, const char *code, const char *message);

/* A sweep forgets the stacks that were neither kept since the last, nor much used. One that comes again gets
 * a new id, so nothing is lost. */
bool gp_writer_has_many_stacks(const struct gp_writer *writer);
void gp_writer_keep_stack(struct gp_writer *writer, gp_id stack);
void gp_writer_sweep_stacks(struct gp_writer *writer);

/* Whether a function of this name is on a stack. */
bool gp_writer_stack_has(const struct gp_writer *writer, gp_id stack, const char *name);

/* Stores a process, thread or pause, and gives it an id the first time. Call it again after each change;
 * it is cheap when nothing has changed. */
void gp_writer_update(struct gp_writer *writer, struct gp_entity *entity);

/* A process or thread will not be updated again, and may be forgotten. Observations of it then go to the
 * first file. */
void gp_writer_retire(struct gp_writer *writer, gp_id id);

/* Adds an observation to the file of this CPU, which may be GP_CPU_UNKNOWN. */
void gp_writer_put(struct gp_writer *writer, uint32_t cpu, const struct gp_record *record);

/* Makes the file of a CPU that the program ran on, even if nothing is observed there. */
void gp_writer_touch(struct gp_writer *writer, uint32_t cpu);

enum gp_file_kind {
	GP_FILE_FOREIGN,
	GP_FILE_WITHOUT_CUDA,
	GP_FILE_WITH_CUDA
};

/* Tells what an earlier run's file holds, from its chunk headers. */
enum gp_file_kind gp_file_classify(int fd);

#endif
