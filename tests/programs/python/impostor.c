/* Has CPython's symbols, says that it is VERSION, and has only wild pointers behind them. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#ifndef VERSION
#define VERSION 0x030b00f0
#endif

const unsigned long Py_Version = VERSION;
uint64_t _PyRuntime[4096] __attribute__((section(".PyRuntime")));
uint64_t PyCode_Type, PyUnicode_Type, PyBytes_Type;

void _PyEval_EvalFrameDefault(void);

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
	for (size_t i = 0; i < 4096 * 64; i++)
		_PyRuntime[i % 4096] =
			rand() % 64 ? (uintptr_t)&_PyRuntime[rand() % 4000] : (uint64_t)rand() * 8;
}

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 3)
		_PyEval_EvalFrameDefault();
	return 0;
}
