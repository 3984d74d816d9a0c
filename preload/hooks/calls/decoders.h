/* The few entry points whose arguments are read: those that hand out functions, memory, or what owns it. */
#ifndef GP_HOST_DECODERS_H
#define GP_HOST_DECODERS_H
#include "calls/tally.h"

#define GP_DECODED_ARGUMENTS 4

/* The decoder of an exported symbol, or 0. */
uint8_t gp_decoder_of_symbol(const char *symbol);

/* The same for a function that cuGetProcAddress gave for name, which may stand for several signatures. */
uint8_t gp_decoder_of_function(const void *function, const char *name);

bool gp_decoder_is_for_memory(uint8_t decoder);

/* Before the call. */
void gp_decoder_prepare(uint8_t decoder, const uint64_t arguments[GP_DECODED_ARGUMENTS],
			gp_thread_calls *calls);

/* After a call that succeeded. A lookup is decoded even when nothing is being recorded. */
void gp_decode_lookup(uint8_t decoder, const uint64_t arguments[GP_DECODED_ARGUMENTS]);
void gp_decode_memory(uint8_t decoder, const uint64_t arguments[GP_DECODED_ARGUMENTS], gp_thread_calls *calls,
		      const struct gp_finished_call *call);
/* An owner of memory is a context or a pool. */
void gp_decode_owner(uint8_t decoder, const uint64_t arguments[GP_DECODED_ARGUMENTS], gp_thread_calls *calls,
		     const struct gp_finished_call *call);

#endif
