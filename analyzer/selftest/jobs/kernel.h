/* A kernel as PTX, which the driver compiles, so that it needs no nvcc and runs on any NVIDIA GPU. */
#ifndef GP_SELFTEST_KERNEL_H
#define GP_SELFTEST_KERNEL_H

/* sums[i] += terms[i], one element a thread. */
static const char kernel_ptx[] =
	".version 6.0\n"
	".target sm_50\n"
	".address_size 64\n"
	".visible .entry stream_add(.param .u64 sums, .param .u64 terms, .param .u64 count)\n"
	"{\n"
	"  .reg .pred beyond;\n"
	"  .reg .u32 block, width, lane;\n"
	"  .reg .u64 index, limit, sum_at, term_at;\n"
	"  .reg .f32 sum, term;\n"
	"  mov.u32 block, %ctaid.x;\n"
	"  mov.u32 width, %ntid.x;\n"
	"  mov.u32 lane, %tid.x;\n"
	"  cvt.u64.u32 index, lane;\n"
	"  mad.wide.u32 index, block, width, index;\n"
	"  ld.param.u64 limit, [count];\n"
	"  setp.ge.u64 beyond, index, limit;\n"
	"  @beyond ret;\n"
	"  ld.param.u64 sum_at, [sums];\n"
	"  ld.param.u64 term_at, [terms];\n"
	"  mad.lo.u64 sum_at, index, 4, sum_at;\n"
	"  mad.lo.u64 term_at, index, 4, term_at;\n"
	"  ld.f32 sum, [sum_at];\n"
	"  ld.f32 term, [term_at];\n"
	"  add.f32 sum, sum, term;\n"
	"  st.f32 [sum_at], sum;\n"
	"  ret;\n"
	"}\n";

#endif
