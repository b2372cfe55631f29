/* Splits a payload into its chunks, and makes a record of each.
 *
 * The twin is in teeworlds/chunk_parser.py, which makes and describes the table. It gets every payload that
 * deserves a note, and those with an id that takes several bytes.
 */

#include "native.h"

enum { RECORD, LENGTHS, OPENINGS, TABLE_SIZE }; /* the table's members */
/* An opening's. It begins with the record's members, of which the fields and the body are still to come. */
enum { SIZE = 3, FIELDS, BODY = 10, RECORD_SIZE, DECODER = RECORD_SIZE, STEPS, OPENING_SIZE };

/* The fields, if they take the whole body and nothing breaks. */
static PyObject *decode_body(PyObject *opening, PyObject *body) {
    Reader reader;
    PyObject *fields = NULL;
    if (MEMBER(opening, STEPS) != Py_None && open_reader(body, NULL, &reader)) {
        fields = decode_layer(MEMBER(opening, STEPS), &reader, 0);
        if (reader.next != reader.end)
            Py_CLEAR(fields);
        return fields;
    }
    PyObject *arguments[] = {Py_NewRef(body), PyLong_FromLong(0)};
    PyObject *result = call_with(MEMBER(opening, DECODER), arguments, 2);
    int64_t used, size = PyBytes_GET_SIZE(body);
    if (result && is_tuple_of(result, 3) && as_number(MEMBER(result, 1), size, size, &used)
        && MEMBER(result, 2) == Py_None)
        fields = Py_NewRef(MEMBER(result, 0));
    Py_XDECREF(result);
    return fields;
}

static PyObject *make_record(PyObject *table, PyObject *opening, PyObject *body) {
    PyObject *members[RECORD_SIZE];
    memcpy(members, &MEMBER(opening, 0), sizeof members);
    members[BODY] = body;
    if (!(members[FIELDS] = decode_body(opening, body)))
        return NULL;
    PyObject *record = PyObject_Vectorcall(MEMBER(table, RECORD), members, RECORD_SIZE, NULL);
    Py_DECREF(members[FIELDS]);
    return record;
}

/* A chunk opens with its header and the first byte of its id, which the header's size counts too. */
static PyObject *next_chunk(PyObject *table, Reader *reader) {
    int64_t size, left = reader->end - reader->next;
    int length = left ? (uint8_t)PyBytes_AS_STRING(MEMBER(table, LENGTHS))[*reader->next] : 0;
    if (length >= left)
        return NULL;
    PyObject *opening = look_up(MEMBER(table, OPENINGS), slice(reader->next, length + 1)), *body = NULL;
    if (opening && is_tuple_of(opening, OPENING_SIZE)
        && as_number(MEMBER(opening, SIZE), 1, left - length, &size)) {
        body = slice(reader->next + length + 1, size - 1);
        reader->next += length + size;
    }
    PyObject *record = body ? make_record(table, opening, body) : NULL;
    release((PyObject *[]){body, opening}, 2);
    return record;
}

/* (packet, records, data, count) fills the empty list `records`. Only the twin needs the packet. */
FUNCTION(parse_chunks) {
    Reader reader;
    int64_t left;
    if (ARGUMENT_COUNT != 4 || !is_tuple_of(TABLE, TABLE_SIZE) || !PyBytes_CheckExact(MEMBER(TABLE, LENGTHS))
        || PyBytes_GET_SIZE(MEMBER(TABLE, LENGTHS)) != 256 || !PyList_CheckExact(ARGUMENT(1))
        || !open_reader(ARGUMENT(2), NULL, &reader) || !as_number(ARGUMENT(3), 0, INT32_MAX, &left))
        return ask_twin(args, count);
    while (left && append_new(ARGUMENT(1), next_chunk(TABLE, &reader)))
        left--;
    if (!left && reader.next == reader.end)
        Py_RETURN_NONE;
    PyList_SetSlice(ARGUMENT(1), 0, PY_SSIZE_T_MAX, NULL); /* the twin starts over */
    return ask_twin(args, count);
}
