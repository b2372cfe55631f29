/* Splits a payload into its chunks, and makes a record of each.
 *
 * The twin is in teeworlds/chunk_parser.py, which makes and describes the table. It gets every payload that
 * deserves a note, and those with an id that takes several bytes or has not been met before.
 */

#include "native.h"

enum { RECORD, PART, LAYER, LENGTHS, FIELDS, TYPES, TABLE_SIZE }; /* the table's members */
enum { NAMING = 3, BODY_LAYER = NAMING, DECODER, TYPE_SIZE };     /* a type's: three name the record */
enum { WORD_SIZE, RUNS, SHOWN, FIELD_SIZE };                      /* a header field's */
enum { FIELD_COUNT = 4, MAX_HEADER = 3 };

/* A field of the header: None if the header is too short to have it. */
static PyObject *header_field(PyObject *field, const uint8_t *header, int length) {
    int64_t word_size, word = 0, value = 0;
    if (!is_tuple_of(field, FIELD_SIZE) || !PyBytes_CheckExact(MEMBER(field, RUNS))
        || !as_number(MEMBER(field, WORD_SIZE), 1, MAX_HEADER, &word_size))
        return NULL;
    if (word_size > length)
        return Py_NewRef(Py_None);
    for (int index = 0; index < word_size; index++)
        word = word << 8 | header[index];
    PyObject *runs = MEMBER(field, RUNS);
    for (Py_ssize_t index = 0; index + 3 <= PyBytes_GET_SIZE(runs); index += 3) {
        const char *run = PyBytes_AS_STRING(runs) + index;
        int shift = run[0] & 31, bit_count = run[1] & 31, place = run[2] & 31;
        value |= (word >> shift & (((int64_t)1 << bit_count) - 1)) << place;
    }
    return present(MEMBER(field, SHOWN), PyLong_FromLongLong(value));
}

/* The fields, if the decoder takes the whole body and nothing breaks. */
static PyObject *decode_body(PyObject *decoder, PyObject *body) {
    PyObject *fields = NULL, *result = call_with(decoder, (PyObject *[]){Py_NewRef(body), PyLong_FromLong(0)}, 2);
    int64_t used, size = PyBytes_GET_SIZE(body);
    if (result && is_tuple_of(result, 3) && as_number(MEMBER(result, 1), size, size, &used)
        && MEMBER(result, 2) == Py_None)
        fields = Py_NewRef(MEMBER(result, 0));
    Py_XDECREF(result);
    return fields;
}

static PyObject *make_part(PyObject *table, PyObject *layer, PyObject *data) {
    return call_with(MEMBER(table, PART), (PyObject *[]){Py_NewRef(layer), data}, 2);
}

/* `values` are the header's. The first is the chunk's size, which counts the id's byte and the body. */
static PyObject *make_record(PyObject *table, Reader *reader, int length, PyObject **values) {
    const char *header = (const char *)reader->next;
    int64_t size;
    if (!as_number(values[0], 1, reader->end - reader->next - length, &size))
        return NULL;
    PyObject *type = PyList_GetItem(MEMBER(table, TYPES), reader->next[length]);
    if (!type || !is_tuple_of(type, TYPE_SIZE))
        return NULL;
    reader->next += length + size;
    Py_INCREF(type); /* its decoder may be any Python code */
    PyObject *record = NULL, *layer = MEMBER(type, BODY_LAYER);
    PyObject *body = PyBytes_FromStringAndSize(header + length + 1, size - 1);
    PyObject *fields = body ? decode_body(MEMBER(type, DECODER), body) : NULL;
    if (fields) {
        PyObject *opening = PyBytes_FromStringAndSize(header, length + 1);
        PyObject *first = make_part(table, MEMBER(table, LAYER), opening);
        PyObject *parts = tuple_from((PyObject *[]){first, make_part(table, layer, Py_NewRef(body))}, 2);
        PyObject *members[] = {
            MEMBER(type, 0), MEMBER(type, 1), MEMBER(type, 2),
            values[0], fields, values[1], values[2], values[3], layer, parts,
        };
        record = parts ? PyObject_Vectorcall(MEMBER(table, RECORD), members, 10, NULL) : NULL;
        Py_XDECREF(parts);
    }
    Py_XDECREF(fields);
    Py_XDECREF(body);
    Py_DECREF(type);
    return record;
}

static PyObject *next_chunk(PyObject *table, Reader *reader) {
    if (reader->next == reader->end)
        return NULL;
    int length = (uint8_t)PyBytes_AS_STRING(MEMBER(table, LENGTHS))[*reader->next], found = 0;
    if (length >= reader->end - reader->next)
        return NULL;
    PyObject *values[FIELD_COUNT], *fields = MEMBER(table, FIELDS);
    while (found < FIELD_COUNT && (values[found] = header_field(MEMBER(fields, found), reader->next, length)))
        found++;
    PyObject *record = found == FIELD_COUNT ? make_record(table, reader, length, values) : NULL;
    while (found)
        Py_DECREF(values[--found]);
    return record;
}

static bool is_table(PyObject *table) {
    return is_tuple_of(table, TABLE_SIZE) && PyBytes_CheckExact(MEMBER(table, LENGTHS))
           && PyBytes_GET_SIZE(MEMBER(table, LENGTHS)) == 256
           && is_tuple_of(MEMBER(table, FIELDS), FIELD_COUNT);
}

/* (packet, data, count) -> a list of the records. Only the twin needs the packet, for its notes. */
FUNCTION(parse_chunks) {
    Reader reader;
    int64_t left;
    if (ARGUMENT_COUNT != 3 || !is_table(TABLE) || !open_reader(ARGUMENT(1), NULL, &reader)
        || !as_number(ARGUMENT(2), 0, INT32_MAX, &left))
        return ask_twin(args, count);
    PyObject *records = PyList_New(0);
    for (; records && left; left--) {
        if (!append_new(records, next_chunk(TABLE, &reader)))
            Py_CLEAR(records);
    }
    if (reader.next != reader.end)
        Py_CLEAR(records);
    return records ? records : ask_twin(args, count);
}
