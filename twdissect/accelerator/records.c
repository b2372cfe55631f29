/* Peels the usual records of a pcap file: UDP in plain IPv4, in frames that are no copy of an earlier one.
 *
 * The twin is in capture/plain_records.py, which describes the table. A run of them ends at any other.
 */

#include "native.h"

enum { RECORD, ENDPOINTS, ORIGIN, ETHERTYPE_AT, LINK_SIZE, PATH_SIZE, TICKS, TABLE_SIZE }; /* its members */
enum { DATA, POSITION, FRAME, MOST, NEWER, OLDER, LAST_ID, LAST_TIME, ARGUMENTS };
enum { RECORD_HEADER = 16, IP_HEADER = 20, UDP_HEADER = 8, UDP = 17, FRAGMENTED = 0x3FFF };
enum { LONGEST_PATH = 32 };

/* As capture/duplicates.py packs it. */
typedef struct {
    int64_t frame;
    double time;
    uint8_t ttl, origin[8], link[LONGEST_PATH];
} Sighting;

static int short_at(const uint8_t *bytes) {
    return bytes[0] << 8 | bytes[1];
}

/* NULL for a frame whose key has been seen, and when an error is set. */
static PyObject *make_datagram(PyObject *const *args, const uint8_t *ip, const Sighting *seen, int path) {
    int size = short_at(ip + IP_HEADER + 4) - UDP_HEADER;
    PyObject *payload = slice(ip + IP_HEADER + UDP_HEADER, size), *packed = slice(ip + 12, 12), *key = NULL;
    PyObject *sighting = slice(seen, offsetof(Sighting, link) + path), *ends = NULL, *datagram = NULL;
    if (payload && packed && sighting)
        key = PyLong_FromSsize_t(PyObject_Hash(payload) ^ PyObject_Hash(packed) ^ short_at(ip + 4));
    if (key && !PyDict_Contains(ARGUMENT(OLDER), key)
        && PyDict_SetDefault(ARGUMENT(NEWER), key, sighting) == sighting)
        ends = PyObject_CallOneArg(MEMBER(TABLE, ENDPOINTS), packed);
    if (ends && is_tuple_of(ends, 4)) {
        PyObject *members[8] = {PyLong_FromLongLong(seen->frame), PyFloat_FromDouble(seen->time),
                                [6] = Py_NewRef(payload), PyLong_FromLong(size)};
        for (int index = 0; index < 4; index++)
            members[2 + index] = Py_NewRef(MEMBER(ends, index));
        datagram = call_with(MEMBER(TABLE, RECORD), members, Py_ARRAY_LENGTH(members));
    }
    release((PyObject *[]){payload, packed, sighting, key, ends}, 5);
    return datagram;
}

static bool read_layout(PyObject *table, int64_t *layout) {
    bool is_read = is_tuple_of(table, TABLE_SIZE);
    for (int index = ORIGIN; is_read && index < TABLE_SIZE; index++)
        is_read = as_number(MEMBER(table, index), 0, index == ORIGIN ? INT64_MAX : INT32_MAX, &layout[index]);
    return is_read && layout[ETHERTYPE_AT] <= layout[LINK_SIZE]
           && layout[PATH_SIZE] <= Py_MIN(layout[LINK_SIZE], LONGEST_PATH);
}

/* The arguments above -> the run's datagrams, the position after them, and the last one's IP id */
FUNCTION(peel_records) {
    Reader reader;
    Sighting seen;
    int64_t layout[TABLE_SIZE], most, last_id;
    if (ARGUMENT_COUNT != ARGUMENTS || !as_number(ARGUMENT(MOST), 0, MAX_BYTES, &most)
        || !open_reader(ARGUMENT(DATA), ARGUMENT(POSITION), &reader) || !read_layout(TABLE, layout)
        || !as_number(ARGUMENT(FRAME), 0, INT64_MAX / 2, &seen.frame) || !PyDict_Check(ARGUMENT(OLDER))
        || !as_number(ARGUMENT(LAST_ID), 0, UINT32_MAX, &last_id) || !PyDict_Check(ARGUMENT(NEWER))
        || !PyFloat_Check(ARGUMENT(LAST_TIME)))
        return ask_twin(args, count);
    seen.time = PyFloat_AS_DOUBLE(ARGUMENT(LAST_TIME));
    memcpy(seen.origin, &layout[ORIGIN], sizeof seen.origin);
    PyObject *datagrams = PyList_New(0);
    for (; datagrams && most && reader.end - reader.next >= RECORD_HEADER; most--) {
        const uint8_t *link = reader.next + RECORD_HEADER;
        int64_t size = load_word(reader.next + 8);
        if (size > reader.end - link || size < layout[LINK_SIZE] + IP_HEADER + UDP_HEADER)
            break;
        const uint8_t *ip = link + layout[LINK_SIZE];
        int total = short_at(ip + 2), id = short_at(ip + 4);
        double time = load_word(reader.next) + load_word(reader.next + 4) / (double)layout[TICKS];
        if (short_at(link + layout[ETHERTYPE_AT]) != 0x0800 || ip[0] != 0x45 || short_at(ip + 6) & FRAGMENTED
            || ip[9] != UDP || total < IP_HEADER + UDP_HEADER || total > link + size - ip
            || short_at(ip + IP_HEADER + 4) != total - IP_HEADER || id == last_id || time == seen.time)
            break;
        seen.frame++, seen.time = time, seen.ttl = ip[8];
        memcpy(seen.link, link, layout[PATH_SIZE]);
        if (!append_new(datagrams, make_datagram(args, ip, &seen, layout[PATH_SIZE])))
            break;
        reader.next = link + size, last_id = id;
    }
    PyObject *result[] = {datagrams, position_in(ARGUMENT(DATA), &reader), PyLong_FromLongLong(last_id)};
    return tuple_from(result, 3);
}
