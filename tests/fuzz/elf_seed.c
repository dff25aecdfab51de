/* A little of everything that is read from a file. scripts/elf-seeds builds it. */
int imported(const void *pointer, int count);
int mangled(int count) __asm__("_ZN6shapes3sumIiEET_S1_");

static inline int inlined(int count)
{
    return imported(0, count) + imported(0, count + 1);
}

int leaf(int count)
{
    /* A USDT probe. */
    __asm__ volatile("0: nop\n"
                     ".pushsection .note.stapsdt, \"\", \"note\"\n"
                     ".4byte 8, 2f - 1f, 3\n"
                     ".asciz \"stapsdt\"\n"
                     "1: .8byte 0b, 0, 0\n"
                     ".asciz \"sample\", \"probe\", \"\"\n"
                     "2: .balign 4\n"
                     ".popsection");
    return count * 3;
}

int mangled(int count)
{
    return count > 3 ? inlined(count) : leaf(count) + 1;
}

int realigned(int count)
{
    __attribute__((aligned(64))) char aligned[64] = {0};
    char sized[count];

    return imported(aligned, count) + imported(sized, count);
}
