#include "common.h"

KERNEL(stack_machine)
{
    uint stack[8] = {1, 2, 3, 4, 5, 6, 7, 8}, top = 3, pc = 0;
    for (int fuel = 0; fuel < 24; fuel++) {
        uint word = IN(pc++);
        switch (word % 11) {
        case 0: stack[++top & 7] = word >> 8; break;
        case 1: stack[(top - 1) & 7] += stack[top & 7]; top--; break;
        case 2: stack[top & 7] *= 3;
        case 3: stack[top & 7] ^= word; break;
        case 4: if (stack[top & 7] & 1) pc += 3; break;
        case 5: continue;
        case 6: if (fuel > 12) goto halt; break;
        case 9: stack[top & 7] = rotate(stack[top & 7], word); break;
        default: top++;
        }
        OUT(8) += top;
    }
halt:
    for (int n = 0; n < 8; n++) OUT(n) = stack[n];
}

KERNEL(nested_exits)
{
    uint total = 0;
    for (uint a = 0; a < (IN(0) & 7); a++) {
        uint b = 0;
        do {
            if ((IN(a + b) & 3) == 0) continue;
            if ((IN(a + b) & 31) == 5) { OUT(1) = total; return; }
            for (uint c = b; c < 4; c++) {
                if (IN(c) % 5 == a) goto next;
                total = total * 33 + c;
            }
            if (total % 7 == 0) break;
        } while (++b < (IN(1) & 3));
        total ^= 0x55;
    next:;
    }
    OUT(0) = total;
}

KERNEL(irreducible)
{
    uint x = IN(0) & 0xffff, turns = 0;
    if (IN(1) & 1) goto odd;
even:
    x >>= 1;
    if (++turns > 20) goto done;
odd:
    x = x * 3 + 1;
    if (x & 2) goto even;
    if (++turns < 15) goto odd;
done:
    OUT(0) = x;
    OUT(1) = turns;
}

__attribute__((noinline)) uint gcd(uint a, uint b)
{
    if (a == 0) return b;
    while (b) { uint rest = a % b; a = b; b = rest; if (a == 3) return 99; }
    return a;
}

__attribute__((noinline)) void spread(uint *values, uint seed)
{
    for (int n = 0; n < 4; n++) values[n] = seed >> n & 1 ? gcd(seed & 0xfff, n + 12) : n;
}

KERNEL(divergent_calls)
{
    uint values[4] = {0};
    if (IN(0) & 1) spread(values, IN(1));
    else if (IN(0) & 2) values[IN(2) & 3] = gcd(IN(3) & 0xff, IN(4) & 0xff);
    for (int n = 0; n < 4; n++) OUT(n) = values[n];
}

KERNEL(insertion_sort)
{
    short keys[13];
    for (int n = 0; n < 13; n++) {
        short key = IN(n);
        int at = n;
        for (; at > 0 && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
        keys[at] = key;
    }
    for (int n = 0; n < 13; n++) OUT(n) = keys[n];
}
