/* See integers.h. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "types/integers.h"

#define ST_SORT sort_values
#define ST_ELEMENT_TYPE int64
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE
#define ST_DEFINE
#include "lib/sort_template.h"

void integers_append(Integers *list, int64 value)
{
	if (list->count == list->capacity) {
		list->capacity = Max(2 * list->capacity, 16);
		list->items = list->items ? repalloc_huge(list->items, list->capacity * sizeof(int64))
		                          : palloc(list->capacity * sizeof(int64));
	}
	list->items[list->count++] = value;
}

void integers_sort_unique(Integers *list)
{
	size_t kept = 0;

	sort_values(list->items, list->count);
	for (size_t i = 0; i < list->count; i++)
		if (kept == 0 || list->items[kept - 1] != list->items[i])
			list->items[kept++] = list->items[i];
	list->count = kept;
}
