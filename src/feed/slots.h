/* Feeds a counter from the executor's tuples. */
#ifndef GPUCOUNT_FEED_SLOTS_H
#define GPUCOUNT_FEED_SLOTS_H

#include "client/counter.h"
#include "feed/integer_types.h"

static inline void feed_slot(Counter *counter, TupleTableSlot *slot, const int *widths)
{
	uint32 row = counter_new_row(counter);

	slot_getsomeattrs(slot, counter->spec.columns);
	for (int c = 0; c < counter->spec.columns; c++)
		plain_put(&counter->columns[c], row, datum_to_integer(slot->tts_values[c], widths[c]), slot->tts_isnull[c]);
}

#endif
