/* Put before each of Lua's files under mingw, whose longjmp unwinds the stack frame by frame. Lua yields by a
 * jump, and the compiler's own is over ten times as fast. It needs five words, which a jmp_buf has. */
#define LUAI_THROW(L, c) __builtin_longjmp((void **)(c)->b, 1)
#ifdef CORORT_LUA_5_4
#define LUAI_TRY(L, c, action)                                                                               \
    if (__builtin_setjmp((void **)(c)->b) == 0) {                                                            \
        action                                                                                               \
    }
#define luai_jmpbuf jmp_buf
#else
#define LUAI_TRY(L, c, function, argument)                                                                   \
    if (__builtin_setjmp((void **)(c)->b) == 0) (function)(L, argument)
#endif
