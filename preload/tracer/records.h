/* Turns CUPTI's records into messages. Everything here is safe on any thread. */
#ifndef GP_TRACER_RECORDS_H
#define GP_TRACER_RECORDS_H
#include "library.h"

/* Finds how far CUPTI's clock is from ours: before the first buffer, and now and then, since it may be set.
 */
void gp_records_align_clock(void);

/* Sends all that a buffer holds, and counts what cannot be sent. */
void gp_records_send(uint8_t *buffer, size_t size_bytes);

#endif
