/* The library's own Lua files use only some kinds of block. These are the others, as zlib writes them. */
#include "base/inflate.h"

#include <criterion/criterion.h>
#include <string.h>

static void check_unpacks(const char *gzip, size_t size, const char *expected) {
    char text[512] = "";
    cr_assert_eq(gzip_unpacked_size((const unsigned char *)gzip, size), strlen(expected));
    gzip_unpack((const unsigned char *)gzip, text);
    cr_assert_str_eq(text, expected);
}

Test(inflate, a_stored_block) {
    static const char gzip[] = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x04\x03\x01\x05\x00\xfa\xff\x70\x6c\x61\x69"
                               "\x6e\xcf\x62\x20\x19\x05\x00\x00\x00";
    check_unpacks(gzip, sizeof gzip - 1, "plain");
}

Test(inflate, a_block_with_the_fixed_code_and_the_longest_copy) {
    static const char gzip[] = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x4b\x4c\x1c\x05\xc4\x82\xff\x00\xbd"
                               "\x2f\x55\x86\x2d\x01\x00\x00";
    char expected[302] = "";
    memset(expected, 'a', 300);
    expected[300] = '\xff';
    check_unpacks(gzip, sizeof gzip - 1, expected);
}
