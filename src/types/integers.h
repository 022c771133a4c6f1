/* A list of 64-bit integers that grows in the current memory context, and their sort. */
#ifndef GPUCOUNT_TYPES_INTEGERS_H
#define GPUCOUNT_TYPES_INTEGERS_H

typedef struct Integers {
	int64 *items;
	size_t count;
	size_t capacity;
} Integers;

void integers_append(Integers *list, int64 value);
void sort_values(int64 *values, size_t count);
void integers_sort_unique(Integers *list);

#endif
