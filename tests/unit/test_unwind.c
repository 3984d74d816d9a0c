/* The unwinder, on this program's own stacks and files. */
#include <execinfo.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "gp_clock.h"
#include "gp_demangle.h"
#include "stack_writer.h"
#include "unwind/kallsyms.h"
#include "unwind/walk.h"

#define KEPT __attribute__((noinline, no_sanitize("address")))
#define STAY() __asm__ volatile("")
#define NO_PROCESS INT32_MAX
#define SHORT_COPY_BYTES 2048

/* Stacks are read from here, since a sanitizer objects to reads of the real one. */
static struct taken {
	struct gp_registers registers;
	struct gp_capture capture;
	uint64_t stack[8192];
} taken;

static struct gp_unwinder *unwinder;
static struct gp_space *space;
static struct gp_unwound unwound;
extern void *__libc_stack_end;

/* Exported functions keep their names and their frames. */
void take_stack(size_t limit_bytes);
void descend(int levels, void (*bottom)(void));
void left(void (*bottom)(void));
void right(void (*bottom)(void));
void unwind_whole(void);
void unwind_short(void);
void keep_short(void);

static int open_unwinder(void **state)
{
	(void)state;
	assert_int_equal(gp_unwinder_open(&unwinder, &text_sink), 0);
	space = gp_space_open(unwinder, getpid(), NULL);
	return space ? 0 : -1;
}

static int close_unwinder(void **state)
{
	(void)state;
	gp_space_close(space);
	gp_unwinder_close(unwinder);
	written_samples.count = 0;
	return 0;
}

/* Its own frame is gone when the copy is unwound, as a sampled function's usually is. */
KEPT void take_stack(size_t limit_bytes)
{
	gp_registers_here(taken.registers.value);

	const volatile uint64_t *from = (const uint64_t *)taken.registers.value[GP_REGISTER_SP];
	size_t size_bytes = (uintptr_t)__libc_stack_end - (uintptr_t)from;

	size_bytes = size_bytes < limit_bytes ? size_bytes : limit_bytes;
	for (size_t i = 0; i < size_bytes / 8; i++)
		taken.stack[i] = from[i];
	taken.capture = (struct gp_capture){ .tid = getpid(),
					     .time_ns = gp_now_ns(),
					     .registers = &taken.registers,
					     .stack = taken.stack,
					     .stack_bytes = size_bytes };
}

KEPT void unwind_whole(void)
{
	take_stack(sizeof(taken.stack));
	unwound = gp_unwind(unwinder, space, &taken.capture);
}

KEPT void unwind_short(void)
{
	take_stack(SHORT_COPY_BYTES);
	unwound = gp_unwind(unwinder, space, &taken.capture);
}

KEPT void keep_short(void)
{
	take_stack(SHORT_COPY_BYTES);
	STAY();
}

KEPT void descend(int levels, void (*bottom)(void))
{
	static void (*volatile again)(int, void (*)(void)) = descend;
	volatile char room[256];

	room[0] = 1;
	if (levels > 1)
		again(levels - 1, bottom);
	else
		bottom();
	room[1] = room[0];
}

KEPT void left(void (*bottom)(void))
{
	descend(40, bottom);
	__asm__ volatile("nop");
}

KEPT void right(void (*bottom)(void))
{
	descend(40, bottom);
	STAY();
}

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

static void assert_has(const char *part)
{
	if (!strstr(stack_text(unwound.stack), part))
		fail_msg("no %s in %s", part, stack_text(unwound.stack));
}

static void assert_cut(void)
{
	assert_false(unwound.flags & GP_SAMPLE_WHOLE);
	assert_has("<[cut]<");
}

static void a_whole_copy_gives_every_frame(void **state)
{
	void *expected[64];
	int own_depth = backtrace(expected, GP_COUNT(expected));

	(void)state;
	left(unwind_whole);
	assert_int_equal(unwound.flags, GP_SAMPLE_WHOLE);
	assert_has("take_stack<unwind_whole<descend<");
	assert_has("<descend<left<a_whole_copy_gives_every_frame<");
	assert_has("<_start<");
	assert_int_equal(occurrences(stack_text(unwound.stack), "descend<"), 40);
	/* A sanitizer's backtrace has a frame of its own. */
	assert_in_range(occurrences(stack_text(unwound.stack), "<"), own_depth + 42, own_depth + 43);
}

static void a_short_copy_goes_on_in_the_live_process(void **state)
{
	(void)state;
	/* One look is too little to go by, as the innermost return address is already gone. */
	left(unwind_short);
	assert_cut();
	for (int i = 0; i < 3; i++)
		left(unwind_short);
	assert_int_equal(unwound.flags, GP_SAMPLE_WHOLE);
	assert_has("<descend<left<");
	assert_int_equal(occurrences(stack_text(unwound.stack), "descend<"), 40);
}

static void an_earlier_stack_serves_when_the_frames_are_gone(void **state)
{
	(void)state;
	for (int i = 0; i < 8; i++)
		left(unwind_short);
	left(keep_short);
	taken.capture.time_ns = 1;
	unwound = gp_unwind(unwinder, space, &taken.capture);
	assert_has("keep_short<");
	assert_has("<descend<left<");
}

static void a_short_copy_of_a_dead_thread_is_cut(void **state)
{
	(void)state;
	gp_space_rescan(space);
	left(keep_short);
	taken.capture.tid = NO_PROCESS;
	unwound = gp_unwind(unwinder, space, &taken.capture);
	assert_has("<descend<[cut]<");
	assert_cut();
}

static void callers_that_cannot_be_told_apart_are_not_guessed(void **state)
{
	(void)state;
	for (int i = 0; i < 10; i++) {
		left(unwind_short);
		right(unwind_short);
	}
	assert_cut();
	for (int i = 0; i < 100; i++)
		right(unwind_short);
	assert_has("<descend<right<");
}

static void a_doubtful_sample_is_held_and_never_lost(void **state)
{
	struct gp_rec_sample sample = { GP_RECORD(sample, SAMPLE), .record.time_ns = UINT64_MAX,
					.weight = 7 };

	(void)state;
	gp_space_rescan(space);
	left(keep_short);
	taken.capture.tid = NO_PROCESS;
	gp_unwind_sample(unwinder, space, &taken.capture, &sample);
	assert_int_equal(written_samples.count, 0);
	gp_space_exec(space);
	gp_unwinder_settle(unwinder, false);
	assert_int_equal(written_samples.count, 1);
	assert_int_equal(written_samples.items[0].weight, 7);
	assert_non_null(strstr(stack_text(written_samples.items[0].stack), "keep_short<descend<"));
}

static void an_overwritten_stack_is_cut_where_it_goes_wrong(void **state)
{
	(void)state;
	left(unwind_whole);
	memset(taken.stack + 256, 0x41, sizeof(taken.stack) - 256 * 8);
	unwound = gp_unwind(unwinder, space, &taken.capture);
	assert_has("<descend<[cut]<");
	assert_cut();
}

static void unknown_code_gets_a_label(void **state)
{
	struct gp_registers registers = { .value[GP_REGISTER_IP] = 16 };

	(void)state;
	unwound = gp_unwind(unwinder, space, &(struct gp_capture){ .registers = &registers });
	assert_string_equal(stack_text(unwound.stack), "[unknown]<[cut]<");
	unwound = gp_unwind(unwinder, NULL, &(struct gp_capture){ 0 });
	assert_int_equal(unwound.flags, GP_SAMPLE_NO_USER);
}

static const char *name_at(uint64_t address, uint32_t *offset)
{
	struct gp_registers registers = { .value[GP_REGISTER_IP] = address };

	unwound = gp_unwind(unwinder, space,
			    &(struct gp_capture){ .registers = &registers, .leaf_only = true });
	*offset = unwound.offset;
	return stack_text(unwound.stack);
}

/* Maps a copy of this program's code, in name only, where nothing else is. Returns where descend is. */
static uint64_t map_copy(const char *path)
{
	const uint64_t start = UINT64_C(1) << 60;
	int from = open("/proc/self/exe", O_RDONLY), to = open(path, O_WRONLY | O_CREAT, 0600);
	char block[1 << 16];

	for (ssize_t got; (got = read(from, block, sizeof(block))) > 0;)
		assert_int_equal(write(to, block, (size_t)got), got);
	close(from);
	close(to);
	gp_space_rescan(space);

	struct gp_region own = *gp_space_region(space, (uintptr_t)descend);

	gp_space_map(space, &(struct gp_mapping){ start, own.end - own.start, own.file_offset, 0, path });
	return start + ((uintptr_t)descend - own.start);
}

static void a_file_may_be_deleted_or_cut_short(void **state)
{
	char deleted[] = "/tmp/gpuprof-test-XXXXXX", emptied[] = "/tmp/gpuprof-test-XXXXXX";
	uint32_t offset;

	/* Not as a fixture: cmocka sets its own SIGBUS handler for each part of a test. */
	open_unwinder(state);
	close(mkstemp(deleted));
	close(mkstemp(emptied));

	uint64_t address = map_copy(deleted);

	unlink(deleted);
	assert_string_equal(name_at(address + 3, &offset), "descend<");
	assert_int_equal(offset, 3);
	map_copy(emptied);
	assert_int_equal(truncate(emptied, 0), 0);
	unlink(emptied);
	assert_string_equal(name_at(address + 3, &offset), "[unknown]<");
	close_unwinder(state);
}

static void a_mapping_replaces_only_what_it_covers(void **state)
{
	uint32_t offset;

	(void)state;
	assert_string_equal(name_at((uintptr_t)descend + 4, &offset), "descend<");
	gp_space_map(space, &(struct gp_mapping){
				    .start = (uintptr_t)descend + 4, .size_bytes = 4, .path = "//anon" });
	assert_string_equal(name_at((uintptr_t)descend + 3, &offset), "descend<");
	assert_string_equal(name_at((uintptr_t)descend + 4, &offset), "[jit]<");
	assert_string_equal(name_at((uintptr_t)descend + 8, &offset), "descend<");
	assert_int_equal(offset, 8);
}

static void a_stub_has_its_targets_name(void **state)
{
	struct gp_image image = { 0 };
	struct gp_binary binary;
	struct gp_symbol symbol;
	GElf_Shdr stubs;

	(void)state;
	assert_true(gp_image_open(&image, "tests/fuzz/seeds/elf/library"));
	gp_binary_open(&binary, &image);
	assert_non_null(gp_binary_section(&binary, SHT_PROGBITS, ".plt", &stubs));
	assert_true(gp_symbols_find_stub(&binary, stubs.sh_addr + stubs.sh_size - 1, &symbol));
	assert_string_equal(symbol.name, "imported");
	assert_false(gp_symbols_find_stub(&binary, binary.entry, &symbol));
	gp_binary_close(&binary);
	gp_image_close(&image);
}

/* Functions of one instruction each. All but the first have a table that would crash, stall or swell a
 * library. */
#define FUNCTION(table) ".cfi_startproc\n" table "\nnop\n.cfi_endproc\n"
#define RBX_IS(bytes, ...) ".cfi_escape 0x16, 3, " #bytes ", " #__VA_ARGS__
// clang-format off
__asm__(".pushsection .text\ntables:\n"
	FUNCTION(RBX_IS(3, 0x35, 0x37, 0x1e))			     /* 5 * 7 */
	FUNCTION(RBX_IS(7, 0x31, 0x08, 63, 0x24, 0x09, 0xff, 0x1b)) /* (1 << 63) / -1 */
	FUNCTION(RBX_IS(3, 0x2f, 0xfd, 0xff))			     /* a jump to itself */
	FUNCTION(".cfi_register 3, 100")
	FUNCTION(".cfi_register 3, 100000000")
	FUNCTION(".cfi_undefined 100000000")
	FUNCTION(".rept 100\n.cfi_remember_state\n.endr")
	FUNCTION(".cfi_escape 0x15, 0x09, 0x05, 0xd9, 0x42") /* libunwind reads a wild DW_CFA_register */
	FUNCTION(".cfi_return_column 100")
	"tables_end: nop\nafter_tables:\n.popsection");
// clang-format on
extern const char tables[], tables_end[], after_tables[];

static void only_a_sound_table_is_followed(void **state)
{
	(void)state;
	gp_space_rescan(space);
	for (uintptr_t code = (uintptr_t)tables; code < (uintptr_t)tables_end;
	     code += after_tables - tables_end) {
		const struct gp_code_site *site = gp_space_site(space, code, false);

		assert_non_null(site);
		assert_int_equal(site->rule.kind,
				 code == (uintptr_t)tables ? GP_RULE_EXPRESSION : GP_RULE_NONE);
	}
}

/* gcc describes such a frame by expressions. */
KEPT static void realigned(size_t room_bytes)
{
	_Alignas(64) volatile char aligned[64];
	volatile char *room = __builtin_alloca(room_bytes);

	aligned[0] = room[0] = 1;
	left(unwind_whole);
	room[1] = aligned[0];
}

static void a_realigned_stack_is_whole(void **state)
{
	static void (*volatile call)(size_t) = realigned;

	(void)state;
	call(100);
	assert_int_equal(unwound.flags, GP_SAMPLE_WHOLE);
	assert_has("<left<realigned<a_realigned_stack_is_whole<");
}

static const char *kernel_name(const struct gp_kallsyms *kallsyms, uint64_t address)
{
	const struct gp_kernel_symbol *symbol = gp_kallsyms_find(kallsyms, address);

	return symbol ? kallsyms->names.items + symbol->name_at : "";
}

static void kernel_symbols_end_where_they_should(void **state)
{
	static char text[] = "0000000000000000 T hidden\n"
			     "ffffffff81000000 T first\n"
			     "ffffffff810000f0 t __pfx_second\n"
			     "ffffffff81000100 t second\n"
			     "ffffffff81000200 D data\n"
			     "not a symbol\n"
			     "ffffffffc0001000 t uvm_late\t[nvidia_uvm]\n"
			     "ffffffffc0000000 t uvm_early\t[nvidia_uvm]\n";
	struct gp_kallsyms kallsyms = { 0 };
	FILE *file = fmemopen(text, strlen(text), "r");

	(void)state;
	gp_kallsyms_read(&kallsyms, file);
	fclose(file);
	assert_string_equal(kernel_name(&kallsyms, 0x1000), "");
	assert_string_equal(kernel_name(&kallsyms, 0xffffffff810000ff), "first");
	assert_string_equal(kernel_name(&kallsyms, 0xffffffff81000100), "second");
	assert_string_equal(kernel_name(&kallsyms, 0xffffffff81000208), "");
	assert_string_equal(kernel_name(&kallsyms, 0xffffffffc0000fff), "uvm_early");
	assert_string_equal(kernel_name(&kallsyms, 0xffffffffc0001010), "uvm_late");
	assert_string_equal(kernel_name(&kallsyms, 0xffffffffc0040000), "");
	assert_string_equal(kallsyms.names.items + gp_kallsyms_find(&kallsyms, 0xffffffffc0001010)->module_at,
			    "[nvidia_uvm]");
	gp_kallsyms_free(&kallsyms);
}

static void names_are_demangled_within_their_room(void **state)
{
	char buffer[32];

	(void)state;
	assert_string_equal(gp_demangle("_ZN2at6native3addEif", buffer, sizeof(buffer)),
			    "at::native::add(int, float)");
	assert_string_equal(gp_demangle("_ZN2at6native3addEif", buffer, 8), "at::nat");
	assert_string_equal(gp_demangle("_Zbroken", buffer, sizeof(buffer)), "_Zbroken");
}

/* The first three are from rustc 1.95, in its legacy and v0 manglings. */
static void rust_names_are_demangled(void **state)
{
	static const char *const names[][2] = {
		{ "_ZN1r6tensor15Kernel$LT$T$GT$3run17hd69aa13bfb393a36E", "r::tensor::Kernel<T>::run" },
		{ "_RNvMNtCs6GmmlP4bgsG_1r6tensorINtB2_6KernelfE3runB4_", "<r::tensor::Kernel<f32>>::run" },
		{ "_RNvNtCs6GmmlP4bgsG_1r6tensoru9gre_6ka8i", "r::tensor::größe" },
		{ "_RNvNtCs6GmmlP4bgsG_1r6tensor9cut", "_RNvNtCs6GmmlP4bgsG_1r6tensor9cut" },
		{ "_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f", "_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f" },
		{ "_RC0", "_RC0" },
		{ "_Reset", "_Reset" },
	};
	char buffer[64];

	(void)state;
	for (size_t i = 0; i < GP_COUNT(names); i++)
		assert_string_equal(gp_demangle(names[i][0], buffer, sizeof(buffer)), names[i][1]);
	assert_string_equal(gp_demangle(names[1][0], buffer, 8), "<r::ten");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_unwinder, close_unwinder)
	const struct CMUnitTest tests[] = {
		TEST(a_whole_copy_gives_every_frame),
		TEST(a_short_copy_goes_on_in_the_live_process),
		TEST(an_earlier_stack_serves_when_the_frames_are_gone),
		TEST(a_short_copy_of_a_dead_thread_is_cut),
		TEST(callers_that_cannot_be_told_apart_are_not_guessed),
		TEST(a_doubtful_sample_is_held_and_never_lost),
		TEST(an_overwritten_stack_is_cut_where_it_goes_wrong),
		TEST(unknown_code_gets_a_label),
		TEST(a_mapping_replaces_only_what_it_covers),
		cmocka_unit_test(a_file_may_be_deleted_or_cut_short),
		cmocka_unit_test(a_stub_has_its_targets_name),
		TEST(only_a_sound_table_is_followed),
		TEST(a_realigned_stack_is_whole),
		cmocka_unit_test(kernel_symbols_end_where_they_should),
		cmocka_unit_test(names_are_demangled_within_their_room),
		cmocka_unit_test(rust_names_are_demangled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
