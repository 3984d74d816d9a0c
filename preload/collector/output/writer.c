#include "output/writer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "gp_clock.h"
#include "output/room.h"

/* Leaves a turn's room below the count at which the table's index doubles. */
#define MANY_FRAMES 100000U
#define MANY_RETIRED 1024U

struct known_content {
	struct {
		uint64_t hash;
		uint64_t collisions; /* how many earlier entities have this hash */
	} key;
	gp_id id;
};

struct changed_entity {
	gp_id key;
};

struct gp_writer {
	bool single_file;
	bool first_file_only;
	struct gp_rec_run run;
	struct gp_file_set set;
	gp_file_list files; /* the first holds the lock, and every process and thread */
	GP_VEC(struct gp_output_file *) file_of_cpu;
	struct gp_room room;
	gp_id last_id;
	size_t swept_frame_count; /* that the last sweep left */
	GP_VEC(gp_id) retired;
	size_t old_retired_count; /* the first of them, which had retired by the last forgetting */
	bool has_forgotten;	  /* some process or thread */
	GP_TABLE(struct known_content) contents;
	GP_TABLE(struct changed_entity) changed; /* since the last flush */
	GP_VEC(gp_id) common;			 /* the entities that every file holds */
};

static gp_id fail(struct gp_writer *writer, int err)
{
	return gp_file_set_fail(&writer->set, err);
}

static struct gp_entity *stored(const struct gp_writer *writer, gp_id id)
{
	return gp_store_find(&writer->set.store, id);
}

static gp_id new_id(struct gp_writer *writer)
{
	return writer->last_id < UINT32_MAX ? ++writer->last_id : fail(writer, -ERANGE);
}

static gp_id store(struct gp_writer *writer, const struct gp_entity *entity)
{
	gp_id id = new_id(writer);

	return id && gp_store_put(&writer->set.store, id, entity) ? id : fail(writer, -ENOMEM);
}

static bool same_content(const struct gp_entity *a, const struct gp_entity *b)
{
	return !memcmp(&a->record, &b->record, sizeof(a->record)) &&
	       !memcmp(a + 1, b + 1, a->record.size_bytes - sizeof(*a));
}

static gp_id intern(struct gp_writer *writer, const struct gp_entity *entity)
{
	if (writer->set.error)
		return 0;
	for (GP_KEY(&writer->contents) key = { gp_hash(entity, entity->record.size_bytes), 0 };;
	     key.collisions++) {
		struct known_content *known = gp_table_get(&writer->contents, &key);

		if (!known)
			return fail(writer, -ENOMEM);
		if (!known->id)
			return known->id = store(writer, entity);
		if (same_content(entity, stored(writer, known->id)))
			return known->id;
	}
}

static gp_id define_everywhere(struct gp_writer *writer, gp_id id)
{
	if (!id || gp_output_file_holds(writer->files.items[0], id))
		return id;

	gp_id *common = gp_vec_push(&writer->common);

	if (!common)
		return fail(writer, -ENOMEM);
	*common = id;
	gp_each(file, &writer->files)
		gp_output_file_define(*file, &writer->set, id);
	return id;
}

static struct gp_output_file *add_file(struct gp_writer *writer, uint32_t cpu)
{
	struct gp_output_file *file = calloc(1, sizeof(*file));
	int err = file && gp_vec_reserve(&writer->files.vec, sizeof(void *), 1)
			  ? gp_output_file_create(file, &writer->set, cpu)
			  : -ENOMEM;

	if (err) {
		free(file);
		fail(writer, err);
		return NULL;
	}
	writer->files.items[writer->files.count++] = file;
	file->is_locked = writer->files.count == 1;
	gp_room_size_chunks(&writer->room);
	gp_each(id, &writer->common)
		gp_output_file_define(file, &writer->set, *id);
	gp_output_file_rest(file, &writer->set);
	return file;
}

static struct gp_output_file *share_first_file(struct gp_writer *writer)
{
	gp_writer_note(
		writer, "files-shared",
		"GPUPROF_MAX_SIZE leaves no room for a file for each CPU, so the first file holds several; raise it before using --cpu on counters");
	return writer->files.items[0];
}

static struct gp_output_file *file_of(struct gp_writer *writer, uint32_t cpu)
{
	if (writer->set.error)
		return NULL;
	if (writer->first_file_only && writer->files.count)
		return writer->files.items[0];
	if (writer->single_file || cpu >= GP_MAX_CPUS)
		return writer->files.count ? writer->files.items[0] : add_file(writer, GP_CPU_UNKNOWN);
	if (cpu >= writer->file_of_cpu.count &&
	    !gp_vec_extend(&writer->file_of_cpu, cpu + 1 - writer->file_of_cpu.count)) {
		fail(writer, -ENOMEM);
		return NULL;
	}
	if (!writer->file_of_cpu.items[cpu])
		writer->file_of_cpu.items[cpu] =
			gp_room_takes_file(&writer->room) ? add_file(writer, cpu) : share_first_file(writer);
	return writer->file_of_cpu.items[cpu];
}

static void fill_header(struct gp_file_header *header, uint64_t start_ns)
{
	uint64_t unix_ns = gp_clock_ns(CLOCK_REALTIME);

	memcpy(header->magic, GP_FILE_MAGIC, sizeof(header->magic));
	header->major = GP_FORMAT_MAJOR;
	header->minor = GP_FORMAT_MINOR;
	header->start_ns = start_ns;
	header->start_unix_ns = unix_ns - (gp_now_ns() - start_ns);
	if (getrandom(header->run_id, sizeof(header->run_id), GRND_NONBLOCK) != sizeof(header->run_id)) {
		uint64_t unique[2] = { unix_ns, (uint64_t)getpid() };

		memcpy(header->run_id, unique, sizeof(unique));
	}
}

static int release(struct gp_writer *writer)
{
	gp_room_close(&writer->room);
	/* The lock goes last, when every other file is whole. */
	while (writer->files.count) {
		struct gp_output_file *file = writer->files.items[--writer->files.count];

		gp_output_file_close(file, &writer->set);
		free(file);
	}

	int err = writer->set.error;

	gp_file_set_free(&writer->set);
	gp_vec_free(&writer->files);
	gp_vec_free(&writer->file_of_cpu);
	gp_vec_free(&writer->common);
	gp_vec_free(&writer->retired);
	gp_table_free(&writer->contents);
	gp_table_free(&writer->changed);
	free(writer);
	return err;
}

int gp_writer_open(struct gp_writer **opened, const struct gp_writer_options *options)
{
	struct gp_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return -ENOMEM;
	writer->single_file = options->single_file;
	writer->first_file_only = options->first_file_only;
	writer->set.directory_fd = options->directory_fd;
	writer->set.name = GP_FILE_NAME;
	gp_room_open(&writer->room, &writer->set, &writer->files, options->max_bytes);
	fill_header(&writer->set.header, options->start_ns);
	writer->run = (struct gp_rec_run){ GP_ENTITY(run, RUN) };
	writer->run.entity.id = store(writer, &writer->run.entity);

	struct gp_output_file *first =
		file_of(writer, options->first_cpu < GP_MAX_CPUS ? options->first_cpu : 0);

	if (!first)
		return release(writer);
	/* Where the file system has no locks, a reader sees a live recording as one cut short. */
	flock(first->fd, LOCK_EX);
	*opened = writer;
	return 0;
}

/* Only between two records. */
static void keep_size(struct gp_writer *writer)
{
	int err = gp_room_tend(&writer->room);
	char text[256];

	if (!err)
		return;
	snprintf(
		text, sizeof(text),
		"no more room could be made (%s), so the recording ends if it reaches GPUPROF_MAX_SIZE; raise that",
		err == -EOVERFLOW ? "its threads and totals alone take a quarter of the size"
				  : strerror(-err));
	gp_writer_note(writer, "size-too-small", text);
}

static void flush(struct gp_writer *writer, uint64_t now_ns, bool is_last)
{
	gp_room_choose_kept(&writer->room);
	gp_each(changed, &writer->changed) {
		gp_each(file, &writer->files)
			if (gp_output_file_holds(*file, changed->key))
				gp_output_file_append(*file, &writer->set,
						      &stored(writer, changed->key)->record);
		gp_output_file_define(writer->files.items[0], &writer->set, changed->key);
	}
	gp_table_free(&writer->changed);
	writer->run.entity.record.time_ns = now_ns;
	writer->run.entity.revision++;
	writer->run.file_count = (uint32_t)writer->files.count;

	/* A container may end next, and each file must then show that it is up to date. */
	bool marks_all = is_last || writer->set.chunk_flags & GP_CHUNK_FINISHING;

	/* The first file goes last, so that a reader who sees its news finds the others up to date. */
	for (size_t i = writer->files.count; i--;) {
		struct gp_output_file *file = writer->files.items[i];

		if (i && !marks_all && file->sequence && !gp_output_file_has_pending(file))
			continue;
		gp_output_file_append(file, &writer->set, &writer->run.entity.record);
		gp_output_file_flush(file, &writer->set, is_last);
	}
}

/* Each file has bits for the ids that it holds. Those of forgotten ones are not needed. */
static void trim_files(struct gp_writer *writer)
{
	gp_id_set live = { 0 };
	bool is_whole = true;

	gp_each(stored, &writer->set.store.places)
		is_whole &= gp_table_get(&live, &(uint64_t){ stored->key / 64 }) != NULL;
	gp_each(frame, &writer->set.frames)
		is_whole &= gp_table_get(&live, &(uint64_t){ frame->id / 64 }) != NULL;
	gp_each(file, &writer->files)
		for (size_t i = (*file)->ids.count; is_whole && i--;) {
			uint64_t key = (*file)->ids.items[i].key;

			if (!gp_table_find(&live, &key))
				gp_table_remove(&(*file)->ids, &key);
		}
	gp_table_free(&live);
}

/* The latest stay, since some of their samples and counts are still to come. */
static void forget_retired(struct gp_writer *writer)
{
	size_t count = writer->old_retired_count;

	if (writer->retired.count < count + MANY_RETIRED)
		return;
	for (size_t i = 0; i < count; i++)
		gp_store_remove(&writer->set.store, writer->retired.items[i]);
	writer->old_retired_count = writer->retired.count -= count;
	memmove(writer->retired.items, writer->retired.items + count, writer->retired.count * sizeof(gp_id));
	writer->has_forgotten |= count;
	trim_files(writer);
}

int gp_writer_flush(struct gp_writer *writer, uint64_t now_ns)
{
	flush(writer, now_ns, false);
	forget_retired(writer);
	keep_size(writer);
	return writer->set.error;
}

int gp_writer_close(struct gp_writer *writer, uint64_t now_ns)
{
	flush(writer, now_ns, true);
	return release(writer);
}

void gp_writer_set_finishing(struct gp_writer *writer, bool finishing)
{
	writer->set.chunk_flags &= ~(uint32_t)GP_CHUNK_FINISHING;
	writer->set.chunk_flags |= finishing ? GP_CHUNK_FINISHING : 0;
}

const struct gp_file_header *gp_writer_header(const struct gp_writer *writer)
{
	return &writer->set.header;
}

struct gp_rec_run *gp_writer_run(struct gp_writer *writer)
{
	return &writer->run;
}

gp_id gp_writer_string(struct gp_writer *writer, const char *text)
{
	uint64_t room[(sizeof(struct gp_rec_string) + GP_MAX_NAME_BYTES + 8) / 8];
	struct gp_rec_string *string = (struct gp_rec_string *)room;
	size_t length = text ? strnlen(text, GP_MAX_NAME_BYTES) : 0;
	size_t size_bytes = (sizeof(*string) + length + 8) & ~(size_t)7;

	if (!length)
		return 0;
	memset(room, 0, size_bytes);
	string->entity.record =
		(struct gp_record){ .size_bytes = (uint32_t)size_bytes, .type = GP_REC_STRING };
	memcpy(string->text, text, length);
	return intern(writer, &string->entity);
}

gp_id gp_writer_work(struct gp_writer *writer, const struct gp_rec_work *work, const char *name)
{
	struct gp_rec_work named = *work;

	for (size_t i = 0; name && i < GP_KERNEL_NAME_PARTS; i++, name += strnlen(name, GP_MAX_NAME_BYTES))
		named.name[i] = gp_writer_string(writer, name);
	return intern(writer, &named.entity);
}

gp_id gp_writer_module(struct gp_writer *writer, const char *path, const char *build_id, uint16_t flags)
{
	struct gp_rec_module module = { GP_ENTITY(module, MODULE), .entity.record.flags = flags };

	module.path = gp_writer_string(writer, path);
	module.build_id = gp_writer_string(writer, build_id);
	return intern(writer, &module.entity);
}

gp_id gp_writer_function(struct gp_writer *writer, const char *name, gp_id module, uint64_t address,
			 uint16_t flags)
{
	struct gp_rec_function function = { GP_ENTITY(function, FUNCTION), .entity.record.flags = flags,
					    .name = gp_writer_string(writer, name), .module = module,
					    .address = address };

	return intern(writer, &function.entity);
}

gp_id gp_writer_function_at(struct gp_writer *writer, gp_id function, const char *file, uint32_t line)
{
	if (!function || writer->set.error)
		return 0;

	const struct gp_rec_function *plain = (const void *)stored(writer, function);
	struct gp_rec_function placed = {
		GP_ENTITY(function, FUNCTION), .entity.record.flags = plain->entity.record.flags,
		.name = plain->name,	       .module = plain->module,
		.address = plain->address,     .line = line
	};

	placed.file = gp_writer_string(writer, file);
	return intern(writer, &placed.entity);
}

gp_id gp_writer_frame(struct gp_writer *writer, gp_id caller, gp_id function)
{
	gp_frame_table *frames = &writer->set.frames;
	struct gp_known_frame *known =
		writer->set.error ? NULL : gp_table_get(frames, &(GP_KEY(frames)){ caller, function });

	if (!known)
		return fail(writer, -ENOMEM);
	known->was_reused = known->id;
	return known->id = known->id ?: new_id(writer);
}

bool gp_writer_has_many_stacks(const struct gp_writer *writer)
{
	return writer->set.frames.count >= MAX(MANY_FRAMES, writer->swept_frame_count * 3 / 2);
}

void gp_writer_keep_stack(struct gp_writer *writer, gp_id stack)
{
	gp_frame_table_keep(&writer->set.frames, stack);
}

void gp_writer_sweep_stacks(struct gp_writer *writer)
{
	if (!gp_frame_table_sweep(&writer->set.frames, MANY_FRAMES * 2 / 3))
		fail(writer, -ENOMEM);
	writer->swept_frame_count = writer->set.frames.count;
	trim_files(writer);
}

bool gp_writer_stack_has(const struct gp_writer *writer, gp_id stack, const char *name)
{
	for (const struct gp_known_frame *frame;
	     !writer->set.error && (frame = gp_frame_table_find(&writer->set.frames, stack));) {
		const struct gp_rec_function *function = (const void *)stored(writer, frame->key.function);
		const struct gp_rec_string *string = (const void *)stored(writer, function->name);

		if (string && !strcmp(string->text, name))
			return true;
		stack = frame->key.caller;
	}
	return false;
}

gp_id gp_writer_event(struct gp_writer *writer, const struct gp_rec_event *event)
{
	struct gp_rec_event content = *event;

	content.entity = (struct gp_entity){ .record = { sizeof(content), GP_REC_EVENT,
							 event->entity.record.flags, 0 } };
	return define_everywhere(writer, intern(writer, &content.entity));
}

void gp_writer_note(struct gp_writer *writer, const char *code, const char *message)
{
	struct gp_rec_note note = { GP_ENTITY(note, NOTE) };

	note.code = gp_writer_string(writer, code);
	note.message = gp_writer_string(writer, message);
	define_everywhere(writer, intern(writer, &note.entity));
}

void gp_writer_update(struct gp_writer *writer, struct gp_entity *entity)
{
	if (writer->set.error)
		return;
	if (entity->record.type == GP_REC_PROCESS && ((struct gp_rec_process *)entity)->first_call_ns) {
		writer->set.chunk_flags |= GP_CHUNK_USED_CUDA;
		gp_room_see_process(&writer->room, (const void *)entity,
				    (const void *)stored(writer, entity->id));
	}
	if (!entity->id) {
		entity->id = store(writer, entity);
		if (entity->record.type == GP_REC_PAUSE)
			define_everywhere(writer, entity->id);
	} else {
		struct gp_entity *latest = stored(writer, entity->id);

		if (same_content(entity, latest))
			return;
		entity->revision = latest->revision + 1;
		memcpy(latest, entity, latest->record.size_bytes);
	}
	if (entity->id && !gp_table_get(&writer->changed, &entity->id))
		fail(writer, -ENOMEM);
}

void gp_writer_retire(struct gp_writer *writer, gp_id id)
{
	gp_id *retired = writer->set.error ? NULL : gp_vec_push(&writer->retired);

	if (retired)
		*retired = id;
}

static bool can_define(const struct gp_writer *writer, const struct gp_output_file *file,
		       const struct gp_record *record)
{
	for (const uint16_t *offset = gp_record_layout(record->type)->ids; *offset; offset++) {
		gp_id id = *(const gp_id *)((const char *)record + *offset);

		if (id && !gp_output_file_holds(file, id) && !stored(writer, id) &&
		    !gp_frame_table_find(&writer->set.frames, id))
			return false;
	}
	return true;
}

void gp_writer_put(struct gp_writer *writer, uint32_t cpu, const struct gp_record *record)
{
	struct gp_output_file *file = file_of(writer, cpu);

	if (!file)
		return;
	if (writer->has_forgotten && !can_define(writer, file, record))
		file = writer->files.items[0];
	gp_output_file_append(file, &writer->set, record);
	if (writer->set.used_bytes >= writer->room.stretch_end_bytes)
		keep_size(writer);
}

void gp_writer_touch(struct gp_writer *writer, uint32_t cpu)
{
	file_of(writer, cpu);
}
