/* The sums and averages that the engine gives as several integers, or "words". program.h says what each is. */
#ifndef GPUCOUNT_TYPES_WIDE_NUMBERS_H
#define GPUCOUNT_TYPES_WIDE_NUMBERS_H

#define SUM_WORDS 2
#define AVERAGE_WORDS 3

/* As a numeric. The number of words tells a sum from an average. */
Datum wide_number(const int64 *words, int count);

/*
 * The greatest number of that many words for which `is_below` holds; it must hold for all lesser ones too. If there
 * is none, the last word is -1.
 */
void greatest_wide_number(int64 *words, int count, bool (*is_below)(void *context, Datum number), void *context);

#endif
