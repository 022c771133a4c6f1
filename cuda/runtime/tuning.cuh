/* Sizes and thresholds. Measurements are of 100 million rows on an H100. */
#pragma once

#include <cstddef>
#include <cstdint>

constexpr int WARP_THREADS = 32;
constexpr unsigned WHOLE_WARP = 0xFFFFFFFF;
constexpr int BLOCK_THREADS = 1024;
constexpr int MAX_BLOCKS = 2048;

/* Loads that a thread has in flight: 64 bytes each keeps the memory busy without aligned, wide accesses. */
template <typename Key>
constexpr int KEYS_PER_THREAD = 64 / sizeof(Key);
/* A block is not worth starting for fewer rows. */
constexpr uint32_t LEAST_BLOCK_ROWS = 8192;

/* Set aside from a block's shared memory for what kernels declare statically. */
constexpr size_t STATIC_SHARED_BYTES = 3072;

/* Probes are random, so a table at the loads below as good as never needs this many. */
constexpr uint32_t HASH_PROBES = 48;
constexpr uint32_t LEAST_HASH_SLOTS = 1024;
constexpr double MOST_HASH_LOAD = 0.55;
/* Every block clears, scans and merges the unpartitioned table: at 28,000 slots that took 10 us, and failing 30. */
constexpr uint32_t MOST_HASH_SLOTS = 8192;
/* A partition's table: how full it may be, and how sparse is worth it, given that all slots are scanned. */
constexpr double LEAST_SLOTS_PER_KEY = 2.5;
constexpr double USUAL_SLOTS_PER_KEY = 4;
constexpr double MOST_SLOTS_PER_KEY = 16;
/* At ten rows a key, a first probe that only looks took 1.35 ms in all, and one that inserts 1.68. */
constexpr double MOSTLY_NEW_ROWS_PER_KEY = 3;

/* About two partitions per multiprocessor, so that one block can count a whole partition. */
constexpr int LEAST_PARTITION_BITS = 8;
constexpr int MOST_PARTITION_BITS = 12;
/* Room for each partition, as a multiple of its fair share. Too little costs a second pass with exact sizes. */
constexpr double FIRST_PASS_SLACK = 2;
constexpr double SECOND_PASS_SLACK = 1.5;

/* A key that the sample holds this often would unbalance its partition, so it is counted apart. */
constexpr uint32_t SAMPLE_ROWS = 8192;
constexpr uint32_t HOT_KEY_SAMPLES = 6;
constexpr int HOT_KEY_BITS = 10;

/* Clearing and scanning a range must not outweigh the rows. */
constexpr uint64_t MOST_BINS_PER_ROW = 4;
constexpr uint64_t MOST_BITS_PER_ROW = 128;
/* With more distinct keys than this share of the rows, sorting the rows beats hashing and then sorting. */
constexpr double MOST_DISTINCT_FOR_ORDERED_HASH = 0.2;

/* 16 MB of keys stay in the L2 cache. The probes give out when a table is over four fifths full. */
constexpr int DICTIONARY_BITS = 21;
constexpr int DICTIONARY_PROBES = 32;
constexpr int MOST_DICTIONARY_BITS = 24;

/* Up to this many groups are sorted and finished on the host, in less time than the kernels for that would take. */
constexpr uint32_t MOST_HOST_GROUPS = 4096;
/* Hashed totals first try an index of 16 MB, which stays in the L2 cache. */
constexpr int FIRST_INDEX_BITS = 22;
/* Where groups compete for shared memory, more entries than this only take longer to clear and merge. */
constexpr uint32_t MOST_COMPETED_ENTRIES = 4096;
/* Kernels that interpret expressions need a few more registers than a full block leaves each thread. */
constexpr int INTERPRETER_THREADS = 768;
/* Small blocks fill shared memory with the registers of a formula's rows, however many each row has. */
constexpr int COMPUTE_THREADS = 128;
constexpr int COMPUTE_RESIDENT_THREADS = 640;
