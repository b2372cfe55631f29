/* Peels the usual records of a pcap file: UDP in plain IPv4, in frames that are no copy of an earlier one.
 *
 * The twin is in capture/plain_records.py, which describes the table. A run of such records ends at any other.
 */

#include "native.h"

enum { RECORD, ADDRESS_PAIR, ORIGIN, ETHERTYPE_AT, LINK_SIZE, PATH_SIZE, TICKS, TABLE_SIZE };     /* the table's members */
enum { DATA, POSITION, FRAME, MOST, NEWER, OLDER, LAST_ID, LAST_TIME, ARGUMENTS };        /* the arguments */
enum { RECORD_HEADER = 16, IP_HEADER = 20, UDP_HEADER = 8, UDP = 17, FRAGMENTED = 0x3FFF };

static int short_at(const uint8_t *bytes) {
    return bytes[0] << 8 | bytes[1];
}

static PyObject *slice(const uint8_t *bytes, Py_ssize_t size) {
    return PyBytes_FromStringAndSize((const char *)bytes, size);
}

/* NULL for a frame whose key has been seen, and when an error is set. */
static PyObject *make_datagram(PyObject *const *args, const uint8_t *ip, PyObject *sighting) {
    const uint8_t *udp = ip + IP_HEADER;
    PyObject *common = tuple_from((PyObject *[]){
        slice(udp + UDP_HEADER, short_at(udp + 4) - UDP_HEADER), PyLong_FromLong(short_at(ip + 4)), slice(ip + 12, 8),
        PyLong_FromLong(short_at(udp)), PyLong_FromLong(short_at(udp + 2))}, 5);
    PyObject *key = common ? PyLong_FromSsize_t(PyObject_Hash(common)) : NULL, *pair = NULL, *datagram = NULL;
    if (key && !PyDict_Contains(ARGUMENT(OLDER), key) && PyDict_SetDefault(ARGUMENT(NEWER), key, sighting) == sighting)
        pair = PyObject_CallOneArg(MEMBER(TABLE, ADDRESS_PAIR), MEMBER(common, 2));
    if (pair && is_tuple_of(pair, 2)) {
        PyObject *members[] = {
            MEMBER(sighting, 0), MEMBER(sighting, 1), MEMBER(pair, 0), MEMBER(common, 3), MEMBER(pair, 1),
            MEMBER(common, 4),   MEMBER(common, 0),   PyLong_FromSsize_t(PyBytes_GET_SIZE(MEMBER(common, 0))),
        };
        datagram = members[7] ? PyObject_Vectorcall(MEMBER(TABLE, RECORD), members, 8, NULL) : NULL;
        Py_XDECREF(members[7]);
    }
    Py_XDECREF(pair);
    Py_XDECREF(key);
    Py_XDECREF(common);
    return datagram;
}

/* The arguments above -> the run's datagrams, the position after them, and the last one's IP id */
FUNCTION(peel_records) {
    Reader reader;
    int64_t layout[TABLE_SIZE], frame, most, last_id;
    bool is_ours = ARGUMENT_COUNT == ARGUMENTS && is_tuple_of(TABLE, TABLE_SIZE)
                   && open_reader(ARGUMENT(DATA), ARGUMENT(POSITION), &reader) && PyFloat_Check(ARGUMENT(LAST_TIME))
                   && as_number(ARGUMENT(FRAME), 0, INT64_MAX / 2, &frame) && as_number(ARGUMENT(MOST), 0, MAX_BYTES, &most)
                   && as_number(ARGUMENT(LAST_ID), 0, UINT32_MAX, &last_id) && PyDict_Check(ARGUMENT(NEWER))
                   && PyDict_Check(ARGUMENT(OLDER));
    for (int index = ETHERTYPE_AT; is_ours && index < TABLE_SIZE; index++)
        is_ours = as_number(MEMBER(TABLE, index), 0, INT32_MAX, &layout[index]);
    if (!is_ours || layout[ETHERTYPE_AT] > layout[LINK_SIZE] || layout[PATH_SIZE] > layout[LINK_SIZE])
        return ask_twin(args, count);
    double last_time = PyFloat_AS_DOUBLE(ARGUMENT(LAST_TIME));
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
            || short_at(ip + IP_HEADER + 4) != total - IP_HEADER || id == last_id || time == last_time)
            break;
        PyObject *sighting = tuple_from((PyObject *[]){
            PyLong_FromLongLong(++frame), PyFloat_FromDouble(time), Py_NewRef(MEMBER(TABLE, ORIGIN)),
            slice(link, layout[PATH_SIZE]), PyLong_FromLong(ip[8])}, 5);
        PyObject *datagram = sighting ? make_datagram(args, ip, sighting) : NULL;
        bool is_added = datagram && PyList_Append(datagrams, datagram) == 0;
        Py_XDECREF(sighting);
        Py_XDECREF(datagram);
        if (!is_added)
            break;
        reader.next = link + size, last_id = id, last_time = time;
    }
    return tuple_from((PyObject *[]){datagrams, position_in(ARGUMENT(DATA), &reader), PyLong_FromLongLong(last_id)}, 3);
}
