/* The hash that signs saves, on its authors' vectors: the key is the bytes from 0 to 15, and a message those
 * from 0 to its size. */
#include "parts/savegame/savegame.h"

#include <criterion/criterion.h>
#include <stdio.h>

Test(siphash, gives_the_published_values) {
    static const struct {
        size_t size;
        const char *hash;
    } vectors[] = {
        {0, "a3817f04ba25a8e66df67214c7550293"},  {1, "da87c1d86b99af44347659119b22fc45"},
        {7, "a1f1ebbed8dbc153c0b84aa61ff08239"},  {8, "3b62a9ba6258f5610f83e264f31497b4"},
        {9, "264499060ad9baabc47f8b02bb6d71ed"},  {15, "5493e99933b0a8117e08ec0f97cfc3d9"},
        {16, "6ee2a4ca67b054bbfd3315bf85230577"}, {63, "5150d1772f50834a503e069a973fbd7c"},
    };
    unsigned char bytes[64], hash[SIPHASH_SIZE];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (unsigned char)i;
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        char text[2 * SIPHASH_SIZE + 1];
        siphash(bytes, bytes, vectors[i].size, hash);
        for (size_t k = 0; k < sizeof hash; k++) (void)snprintf(text + 2 * k, 3, "%02x", hash[k]);
        cr_expect_str_eq(text, vectors[i].hash);
    }
}
