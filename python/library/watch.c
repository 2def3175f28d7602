// These tell in a few microseconds that nothing has happened to a model's weights. Python calls them
// with its lock held, and keeps alive every object that they are given.

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Of Python's stable ABI, so that the build needs no headers. The interpreter has them.
__attribute__((weak)) void *PyTuple_GetItem(void *tuple, ssize_t index);
__attribute__((weak)) void *PyDict_GetItem(void *dict, void *key);

// trident_has_entries reads a count, and then that many of: a dict, a key, and the object that it had.
bool trident_has_entries(void *const *words) {
	for (uintptr_t left = (uintptr_t)*words++; left > 0; left--, words += 3) {
		if (PyDict_GetItem(words[0], words[1]) != words[2]) {
			return false;
		}
	}
	return true;
}

// A span is a record of PyTorch's, with a digest of its words. Digests take less of the cache than copies would.
typedef struct {
	const uint64_t *start;
	uint64_t words, digest;
} span;

enum { factor_count = 32 };
static uint64_t factors[factor_count];

__attribute__((constructor)) static void choose_factors(void) {
	uint64_t factor = 1;
	for (int i = 0; i < factor_count; i++) {
		factors[i] = factor *= 0x9e3779b97f4a7c15;
	}
}

// digest differs if any one word does, since the factors are odd. No product waits for another.
static inline uint64_t digest(const span *s) {
	uint64_t sum = 0;
#pragma GCC unroll 4
	for (uint64_t i = 0; i < s->words; i++) {
		sum += s->start[i] * factors[i % factor_count];
	}
	return sum;
}

// trident_digest fills in the digests of the spans before the one with no start.
void trident_digest(span *spans) {
	for (; spans->start; spans++) {
		spans->digest = digest(spans);
	}
}

// trident_is_unchanged reports whether a tuple has the objects at the positions, which end with -1, and the spans
// have their digests. It stops at a difference, so a span may be one that an object or an earlier span points to.
bool trident_is_unchanged(void *const *objects, const span *spans, void *tuple, const int32_t *positions) {
	for (; *positions >= 0; positions++, objects++) {
		if (PyTuple_GetItem(tuple, *positions) != *objects) {
			return false;
		}
	}
	for (; spans->start; spans++) {
		if (digest(spans) != spans->digest) {
			return false;
		}
	}
	return true;
}
