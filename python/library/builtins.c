// What Python does in every call. These are built-in functions of the interpreter, since those of ctypes
// take longer to call than these take to run. They trust their arguments, and the package keeps alive
// every object that those name.

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/types.h>

#include "_cgo_export.h"

// Of Python's stable ABI, so that the build needs no headers. The interpreter has them.
#define python __attribute__((weak))
python void Py_DecRef(void *object);
python void Py_IncRef(void *object);
python void *PyBool_FromLong(long value);
python char *PyBytes_AsString(void *bytes);
python char *PyByteArray_AsString(void *array);
python void *PyCFunction_NewEx(const void *method, void *self, void *module);
python void *PyDict_GetItem(void *dict, void *key);
python int PyDict_Next(void *dict, ssize_t *position, void **key, void **value);
python void PyErr_Clear(void);
python void PyEval_RestoreThread(void *state);
python void *PyEval_SaveThread(void);
python int PyList_Append(void *list, void *item);
python void *PyList_GetItem(void *list, ssize_t index);
python void *PyList_New(ssize_t size);
python int PyList_SetItem(void *list, ssize_t index, void *item);
python ssize_t PyList_Size(void *list);
python size_t PyLong_AsSize_t(void *number);
python void *PyLong_FromSize_t(size_t number);
python void *PyObject_CallFunctionObjArgs(void *function, ...);
python void *PyObject_CallNoArgs(void *function);
python void *PyObject_CallObject(void *function, void *arguments);
python void *PyObject_Type(void *object);
python void *PyTuple_GetItem(void *tuple, ssize_t index);
python ssize_t PyTuple_Size(void *tuple);
python int PyType_IsSubtype(void *type, void *base);

// These came with Python 3.12, and are NULL before it.
python int PyDict_AddWatcher(int (*callback)(int event, void *dict, void *key, void *value));
python int PyDict_Watch(int watcher, void *dict);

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

static int watcher = -1;
static uint64_t edits = 1; // of the dicts that it watches

static int count_edit(int event, void *dict, void *key, void *value) {
	edits++;
	return 0;
}

typedef struct {
	uint64_t seen;   // the count of edits when all were last present, or 0
	entry entries[]; // of which the last has no dict
} survey;

// has_entries takes a bytearray that holds a survey.
static void *has_entries(void *self, void *const *arguments, ssize_t count) {
	survey *s = (survey *)PyByteArray_AsString(arguments[0]);
	for (entry *e = s->entries; s->seen != edits && e->dict; e++) {
		if (!is_present(e)) {
			return PyBool_FromLong(false);
		}
		if (watcher >= 0 && !s->seen) {
			PyDict_Watch(watcher, e->dict);
		}
	}
	s->seen = watcher >= 0 ? edits : 0;
	return PyBool_FromLong(true);
}

static bool is_a(void *object, void *base) {
	void *type = PyObject_Type(object);
	Py_DecRef(type); // the object keeps it
	return PyType_IsSubtype(type, base);
}

// instances takes a function that returns a list, and a type, and returns the list's items of that type.
// No other thread runs while the whole list exists.
static void *instances(void *self, void *const *arguments, ssize_t count) {
	void *found = PyList_New(0), *all = found ? PyObject_CallNoArgs(arguments[0]) : NULL;
	if (!all) {
		Py_DecRef(found);
		return NULL;
	}
	for (ssize_t i = 0; found && i < PyList_Size(all); i++) {
		void *item = PyList_GetItem(all, i);
		if (is_a(item, arguments[1]) && PyList_Append(found, item) < 0) {
			Py_DecRef(found);
			found = NULL;
		}
	}
	Py_DecRef(all);
	return found;
}

// A word is one of somebody else's memory, with a copy from an earlier time.
typedef struct {
	const uint64_t *address;
	uint64_t copy;
} word;

// A record is where PyTorch keeps what it knows of one tensor.
typedef struct {
	void *object;
	word impl, mark, version;
	uint64_t fields[];
} record;

typedef struct {
	word epoch;
	uint64_t offset, bytes; // of the fields in a TensorImpl
	char records[];
} watch;

// is_same stops at the first difference, since each address is valid only if what comes before it is the same.
static bool is_same(const watch *w, const record *r) {
	return *r->impl.address == r->impl.copy && memcmp((char *)r->impl.copy + w->offset, r->fields, w->bytes) == 0 &&
	       *r->mark.address == r->mark.copy && *r->version.address == r->version.copy;
}

// prefetch cannot fault, whatever has become of the tensor.
static void prefetch(const watch *w, const record *r) {
	const char *fields = (char *)r->impl.copy + w->offset;
	for (uint64_t i = 0; i < w->bytes + 63; i += 64) {
		__builtin_prefetch(fields + (i < w->bytes ? i : w->bytes - 1));
	}
	__builtin_prefetch(r->mark.address);
	__builtin_prefetch(r->version.address);
}

// Positions are those of some items in a tuple.
typedef struct {
	int32_t count, at[];
} positions;

static bool holds(const watch *w, void *tuple, const positions *p) {
	enum { ahead = 6 }; // the time goes in waiting for memory
	const size_t size = sizeof(record) + w->bytes;
	bool same = *w->epoch.address == w->epoch.copy;
	for (int i = 0; same && i < p->count; i++) {
		if (i + ahead < p->count) {
			prefetch(w, (record *)(w->records + (i + ahead) * size));
		}
		const record *r = (record *)(w->records + i * size);
		same = PyTuple_GetItem(tuple, p->at[i]) == r->object && is_same(w, r);
	}
	return same;
}

// is_unchanged takes a watch, a tuple, and the positions in it of the watch's tensors.
static void *is_unchanged(void *self, void *const *arguments, ssize_t count) {
	return PyBool_FromLong(holds((watch *)PyBytes_AsString(arguments[0]), arguments[1], (positions *)PyBytes_AsString(arguments[2])));
}

// A question is a method of TensorImpl, with the type of Python's tensors and the word in which they have theirs.
typedef struct {
	bool (*method)(const void *impl);
	void *type;
	uint64_t impl;
} question;

// is_true_of_any takes a question and a tuple, in which it skips all but tensors.
static void *is_true_of_any(void *self, void *const *arguments, ssize_t count) {
	const question *q = (question *)PyBytes_AsString(arguments[0]);
	bool found = false;
	for (ssize_t i = PyTuple_Size(arguments[1]) - 1; !found && i >= 0; i--) {
		void **item = PyTuple_GetItem(arguments[1], i);
		found = is_a(item, q->type) && q->method(item[q->impl]);
	}
	return PyBool_FromLong(found);
}

// to_number consumes the result of a call, which is an int or a bool unless the call has raised an exception.
static bool to_number(void *result, uint64_t *number) {
	if (!result) {
		return false;
	}
	*number = PyLong_AsSize_t(result);
	Py_DecRef(result);
	return true;
}

static bool forked;

static void note_fork(void) { forked = true; }

// The fields of _engine.py's Recipe, and of _piece.py's _Fit and _Route.
enum { recipe_suits, recipe_call, recipe_stream, recipe_address, recipe_makers, recipe_finish };
enum { fit_headers, fit_recipes, fit_starts_early };
enum { route_fits, route_weights, route_pick, route_otherwise };

// follow runs an engine on a tuple of inputs that suit the recipe, and returns a list of new outputs.
static void *follow(void *recipe, void *inputs) {
	void *address = PyTuple_GetItem(recipe, recipe_address), *makers = PyTuple_GetItem(recipe, recipe_makers);
	const ssize_t given = PyTuple_Size(inputs), made = PyTuple_Size(makers);
	uint64_t words[1 + given + made];
	void *outputs = PyList_New(made);
	bool ok = outputs && to_number(PyObject_CallNoArgs(PyTuple_GetItem(recipe, recipe_stream)), &words[0]);
	for (ssize_t i = 0; ok && i < given; i++) {
		ok = to_number(PyObject_CallFunctionObjArgs(address, PyTuple_GetItem(inputs, i), NULL), &words[1 + i]);
	}
	for (ssize_t i = 0; ok && i < made; i++) {
		void *output = PyObject_CallNoArgs(PyTuple_GetItem(makers, i));
		PyList_SetItem(outputs, i, output);
		ok = output && to_number(PyObject_CallFunctionObjArgs(address, output, NULL), &words[1 + given + i]);
	}
	char *reply = NULL;
	if (ok && !forked) {
		const uintptr_t call = PyLong_AsSize_t(PyTuple_GetItem(recipe, recipe_call));
		void *state = PyEval_SaveThread();
		reply = trident_run(call, words);
		PyEval_RestoreThread(state);
		if (!reply) {
			return outputs;
		}
	}
	void *number = ok ? PyLong_FromSize_t((size_t)reply) : NULL;
	void *finished = number ? PyObject_CallFunctionObjArgs(PyTuple_GetItem(recipe, recipe_finish), number, outputs, NULL) : NULL;
	Py_DecRef(number);
	Py_DecRef(outputs);
	return finished;
}

static void *run(void *self, void *const *arguments, ssize_t count) { return follow(arguments[0], arguments[1]); }

// repeat reports whether a call is like the last one with this fit. If so, outputs are its results, or NULL after an exception.
static bool repeat(void *route, void *fit, void *recipe, void *arguments, void **outputs) {
	const watch *w = (watch *)PyBytes_AsString(PyTuple_GetItem(fit, fit_headers));
	const positions *weights = (positions *)PyBytes_AsString(PyTuple_GetItem(route, route_weights));
	const bool early = PyLong_AsSize_t(PyTuple_GetItem(fit, fit_starts_early));
	void *inputs = PyObject_CallFunctionObjArgs(PyTuple_GetItem(route, route_pick), arguments, NULL);
	uint64_t suits;
	bool ok = inputs && to_number(PyObject_CallObject(PyTuple_GetItem(recipe, recipe_suits), inputs), &suits);
	bool done = !ok || (suits && (early || holds(w, arguments, weights)));
	*outputs = ok && done ? follow(recipe, inputs) : NULL;
	if (*outputs && early && !holds(w, arguments, weights)) {
		Py_DecRef(*outputs);
		done = false;
	}
	Py_DecRef(inputs);
	return done;
}

// take is a piece of a graph, as a function of its arguments. It leaves to Python all but the calls that repeat.
static void *take(void *route, void *arguments) {
	const positions *weights = (positions *)PyBytes_AsString(PyTuple_GetItem(route, route_weights));
	void *key = PyLong_FromSize_t(weights->count ? (size_t)PyTuple_GetItem(arguments, weights->at[weights->count - 1]) : 0);
	if (!key) {
		return NULL;
	}
	void *fit = PyDict_GetItem(PyTuple_GetItem(route, route_fits), key);
	Py_DecRef(key);
	void *recipes = fit ? PyTuple_GetItem(fit, fit_recipes) : NULL;
	if (recipes && PyList_Size(recipes)) {
		void *recipe = PyList_GetItem(recipes, 0), *outputs;
		Py_IncRef(fit); // another thread may replace either meanwhile
		Py_IncRef(recipe);
		const bool done = repeat(route, fit, recipe, arguments, &outputs);
		Py_DecRef(recipe);
		Py_DecRef(fit);
		if (done) {
			return outputs;
		}
	}
	return PyObject_CallFunctionObjArgs(PyTuple_GetItem(route, route_otherwise), arguments, NULL);
}

typedef struct {
	const char *name;
	void *function;
	enum { of_a_tuple = 0x1, of_an_array = 0x80 } flags;
	const char *doc;
} method;

// taking returns take for a route.
static void *taking(void *self, void *const *arguments, ssize_t count) {
	static const method m = {"trident_piece", take, of_a_tuple};
	return PyCFunction_NewEx(&m, arguments[0], NULL);
}

// trident_builtin returns one of the functions above, by its number.
void *trident_builtin(int number) {
	static const method methods[] = {
		{"has_entries", has_entries, of_an_array},
		{"instances", instances, of_an_array},
		{"is_true_of_any", is_true_of_any, of_an_array},
		{"is_unchanged", is_unchanged, of_an_array},
		{"run", run, of_an_array},
		{"taking", taking, of_an_array},
	};
	if (number == 0) {
		pthread_atfork(NULL, NULL, note_fork);
		if (PyDict_AddWatcher && (watcher = PyDict_AddWatcher(count_edit)) < 0) {
			PyErr_Clear(); // an interpreter has only a few
		}
	}
	return PyCFunction_NewEx(&methods[number], NULL, NULL);
}
