#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/short_name.h"

static void names_keep_their_class_and_function(void **state)
{
	static const char *const cases[][2] = {
		{ "main", "main" },
		{ "libcuda.so.1+0x2a", "libcuda.so.1+0x2a" },
		{ "[not (sampled)]", "[not (sampled)]" },
		{ "f(int)", "f" },
		{ "c10::cuda::Native::Allocator::malloc(void**, unsigned long) const", "Allocator::malloc" },
		{ "void at::native::gpu_kernel<at::Fill<float> >(at::Iterator&)", "native::gpu_kernel" },
		{ "std::vector<int> a::(anonymous namespace)::load(int) [clone .isra.0]", "a::load" },
		{ "(anonymous namespace)::load(int)", "load" },
		{ "a::b::fill(int)::{lambda()#1}::operator()() const", "b::fill" },
		{ "torch::Node::operator()(int)", "Node::operator()" },
		{ "Vec<3>::operator<<(int)", "Vec::operator<<" },
		{ "a::Name[abi:cxx11]()", "a::Name" },
		{ "core::ptr::drop_in_place<app::Big>", "ptr::drop_in_place" },
		{ "a::b<cut short", "a::b" },
	};

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
		assert_string_equal(gp_short_name(cases[i][0], 60).text, cases[i][1]);
}

static void kernels_keep_their_templates_arguments(void **state)
{
	static const char *const cases[][2] = {
		{ "ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn" },
		{ "[graph 1]", "[graph 1]" },
		{ "(anonymous namespace)::saxpy(int, float*)", "saxpy" },
		{ "void a::run<4, a::Add<float> >(int)", "run<4,Add<float>>" },
		{ "void a::run<unsigned int, char const*>(int)", "run<int,char>" },
		{ "void a::run<4, a::tanh(a::It&)::{lambda()#2}::operator()() const::{lambda(float)#1}>(int)",
		  "run<4,tanh>" },
		{ "void a::reduce<128, 4, a::Op<float, a::Sum<float, float>, unsigned int, 4> >(int)",
		  "reduce<Op<Sum>>" },
		{ "a::b<cut", "b<cut" },
	};

	(void)state;
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
		assert_string_equal(gp_short_kernel_name(cases[i][0], 30).text, cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(names_keep_their_class_and_function),
					    cmocka_unit_test(kernels_keep_their_templates_arguments) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
