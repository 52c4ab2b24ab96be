/* Parsing JSON with simdjson. C's parsers take over 4 us for an event, and a trace has millions. */
#include "json.h"

#include <new>
#include <vector>

#include <simdjson.h>

namespace {

namespace dom = simdjson::dom;

dom::parser parser; /* it owns the strings */
std::vector<json> values;

json *copy(dom::element from, const char *key);

void copy_members(dom::element from, json *to) {
    const json **link = &to->first;
    const auto append = [&link](json *value) {
        *link = value;
        link = &value->next;
    };
    if (to->kind == JSON_IS_LIST) {
        for (const dom::element value : dom::array(from))
            append(copy(value, ""));
    } else {
        for (const dom::key_value_pair pair : dom::object(from))
            append(copy(pair.value, pair.key.data()));
    }
}

json *copy(dom::element from, const char *key) {
    json *to = &values.emplace_back();
    to->key = key;
    switch (from.type()) {
    case dom::element_type::NULL_VALUE: break;
    case dom::element_type::BOOL:
        to->kind = JSON_IS_FLAG;
        to->number = bool(from);
        break;
    case dom::element_type::STRING:
        to->kind = JSON_IS_TEXT;
        to->text = from.get_c_str().value_unsafe();
        break;
    case dom::element_type::ARRAY:
    case dom::element_type::OBJECT:
        to->kind = from.is_array() ? JSON_IS_LIST : JSON_IS_OBJECT;
        copy_members(from, to);
        break;
    default: to->kind = JSON_IS_NUMBER; to->number = double(from);
    }
    return to;
}

} // namespace

const json *parse_json(const char *text, size_t length, const char **problem) {
    try {
        const dom::element root = parser.parse(text, length);
        values.clear();
        values.reserve(length / 2 + 1); /* as many as there can be, so that none moves */
        return copy(root, "");
    } catch (const simdjson::simdjson_error &error) {
        *problem = simdjson::error_message(error.error());
    } catch (const std::bad_alloc &) {
        *problem = "out of memory";
    }
    return nullptr;
}
