/* The state of an aggregate used as a window function: rows enter and leave in logarithmic time. */
#ifndef GPUCOUNT_API_FRAME_H
#define GPUCOUNT_API_FRAME_H

#include "api/multiset.h"
#include "api/tally.h"

typedef struct Frame Frame;

/* With a multiset, the frame's values are the addresses of its members, and have its order. Otherwise pass NULL. */
Frame *frame_create(MemoryContext context, Multiset *members);
Multiset *frame_multiset(const Frame *frame);

void frame_add(Frame *frame, int64 value);
void frame_remove(Frame *frame, int64 value);

size_t frame_distinct(const Frame *frame);
/* Its count is 0 when the frame is empty. */
ValueCount frame_mode(const Frame *frame);
/* In no order, in the current memory context. */
int64 *frame_values(const Frame *frame, bool modes_only, size_t *count);

#endif
