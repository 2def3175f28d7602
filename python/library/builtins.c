// What Python does in every call. These are built-in functions of the interpreter, since those of ctypes
// take longer to call than these take to run. They trust their arguments, and the package keeps alive
// every object that those name.

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#include "_cgo_export.h"

// Of Python's stable ABI, so that the build needs no headers. The interpreter has them.
#define python __attribute__((weak))
python void *PyBool_FromLong(long value);
python char *PyBytes_AsString(void *bytes);
python char *PyByteArray_AsString(void *array);
python void *PyCFunction_NewEx(const void *method, void *self, void *module);
python int PyDict_Next(void *dict, ssize_t *position, void **key, void **value);
python void PyEval_RestoreThread(void *state);
python void *PyEval_SaveThread(void);
python size_t PyLong_AsSize_t(void *number);
python void *PyLong_FromSize_t(size_t number);
python void *PyTuple_GetItem(void *tuple, ssize_t index);

// An entry is a key of a dict and its value, with the position at which it was last seen.
typedef struct {
	void *dict, *key, *value;
	ssize_t position;
} entry;

static bool is_at(const entry *e, ssize_t *position) {
	void *key, *value;
	if (!PyDict_Next(e->dict, position, &key, &value)) {
		*position = -1;
		return false;
	}
	return key == e->key && value == e->value;
}

static bool is_present(entry *e) {
	ssize_t next = e->position;
	if (is_at(e, &next)) {
		return true;
	}
	for (next = 0; next >= 0;) {
		e->position = next;
		if (is_at(e, &next)) {
			return true;
		}
	}
	return false;
}

// has_entries takes a bytearray of entries, of which the last has no dict.
static void *has_entries(void *self, void *const *arguments, ssize_t count) {
	entry *e = (entry *)PyByteArray_AsString(arguments[0]);
	while (e->dict && is_present(e)) {
		e++;
	}
	return PyBool_FromLong(!e->dict);
}

// A record is where PyTorch keeps what it knows of one tensor, with copies from an earlier time.
typedef struct {
	void *object;
	struct {
		const uint64_t *address;
		uint64_t copy;
	} impl, mark, version;
	uint64_t fields[];
} record;

typedef struct {
	uint64_t offset, bytes; // of the fields in a TensorImpl
	char records[];
} watch;

// is_same stops at the first difference, since each address is valid only if what comes before it is the same.
static bool is_same(const watch *w, const record *r) {
	return *r->impl.address == r->impl.copy && memcmp((char *)r->impl.copy + w->offset, r->fields, w->bytes) == 0 &&
	       *r->mark.address == r->mark.copy && *r->version.address == r->version.copy;
}

// is_unchanged takes a watch, a tuple, and the positions in it of the watch's tensors, which end with -1.
static void *is_unchanged(void *self, void *const *arguments, ssize_t count) {
	const watch *w = (watch *)PyBytes_AsString(arguments[0]);
	const int32_t *position = (int32_t *)PyBytes_AsString(arguments[2]);
	for (const char *next = w->records; *position >= 0; position++, next += sizeof(record) + w->bytes) {
		const record *r = (record *)next;
		if (PyTuple_GetItem(arguments[1], *position) != r->object || !is_same(w, r)) {
			break;
		}
	}
	return PyBool_FromLong(*position < 0);
}

// run is trident_run, without the interpreter's lock.
static void *run(void *self, void *const *arguments, ssize_t count) {
	uintptr_t handle = PyLong_AsSize_t(arguments[0]);
	uint64_t *words = (uint64_t *)PyBytes_AsString(arguments[1]);
	void *state = PyEval_SaveThread();
	char *reply = trident_run(handle, words);
	PyEval_RestoreThread(state);
	return PyLong_FromSize_t((size_t)reply);
}

// trident_builtin returns one of the functions above, by its number.
void *trident_builtin(int number) {
	enum { fastcall = 0x80 };
	static const struct {
		const char *name;
		void *(*function)(void *, void *const *, ssize_t);
		int flags;
		const char *doc;
	} methods[] = {{"has_entries", has_entries, fastcall}, {"is_unchanged", is_unchanged, fastcall}, {"run", run, fastcall}};
	return PyCFunction_NewEx(&methods[number], NULL, NULL);
}
