/* Feeds a job from the executor's tuples. */
#ifndef GPUCOUNT_FEED_SLOTS_H
#define GPUCOUNT_FEED_SLOTS_H

#include "client/interner.h"

static inline void feed_slot(JobClient *client, TupleTableSlot *slot, const StoredType *types)
{
	uint32 row = client_new_row(client);

	slot_getsomeattrs(slot, (int)client->program.columns);
	for (int c = 0; c < (int)client->program.columns; c++) {
		put_datum(&client->columns[c], row, types[c], slot->tts_values[c], slot->tts_isnull[c]);
		if (types[c].encoding != ENCODING_INTEGER)
			client_encode(client, c, row, 1);
	}
}

#endif
