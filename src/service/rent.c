/* See rent.h. */
#include "service/rent.h"

#include <pthread.h>

#include "protocol/messages.h"

#define ACCOUNT_BITS 10
#define MOST_DOUBLINGS 6
#define SCRAMBLER UINT64_C(0x9E3779B97F4A7C15)

typedef struct Account {
	uint64_t key;
	uint64_t paid;
	int doublings; /* reads that have not helped, as where the columns do not fit or are always being written */
} Account;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* A key takes over the place of another, which only puts off the other's caching. */
static Account accounts[1 << ACCOUNT_BITS];

static Account *place_of(uint64_t key)
{
	return &accounts[key >> (64 - ACCOUNT_BITS)];
}

uint64_t rent_key(uint64_t key, const DecodedScan *table, int job_columns)
{
	if (!table->keys || table->blocks == 0)
		return key;
	key = (key + ((uint64_t)table->table->id.database << 32 | table->table->file)) * SCRAMBLER;
	for (int c = 0; c < column_keys_for(job_columns); c++)
		key = (key + (uint16_t)table->keys[c].attnum) * SCRAMBLER;
	return key;
}

bool rent_pay(uint64_t key, uint32_t share)
{
	Account *account = place_of(key);
	bool is_paid;

	pthread_mutex_lock(&lock);
	if (account->key != key)
		*account = (Account){key};
	account->paid += share;
	is_paid = share > 0 && account->paid >= (uint64_t)FIRST_PRICE << account->doublings;
	if (is_paid)
		*account = (Account){key, 0, account->doublings + (account->doublings < MOST_DOUBLINGS)};
	pthread_mutex_unlock(&lock);
	return is_paid;
}

void rent_close_account(uint64_t key)
{
	pthread_mutex_lock(&lock);
	if (place_of(key)->key == key)
		*place_of(key) = (Account){0};
	pthread_mutex_unlock(&lock);
}
