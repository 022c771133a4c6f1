/* The state of an aggregate used as a window function: rows enter and leave in logarithmic time. */
#ifndef GPUCOUNT_API_FRAME_H
#define GPUCOUNT_API_FRAME_H

#include "api/tally.h"

typedef struct Frame Frame;

Frame *frame_create(MemoryContext context);
void frame_add(Frame *frame, int64 value);
void frame_remove(Frame *frame, int64 value);

size_t frame_distinct(const Frame *frame);
/* Its count is 0 when the frame is empty. */
ValueCount frame_mode(const Frame *frame);
/* Ascending, in the current memory context. */
int64 *frame_values(const Frame *frame, bool modes_only, size_t *count);

#endif
