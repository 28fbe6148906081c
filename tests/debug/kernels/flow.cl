__kernel void flow(__global int *out, int dead, float early, uchar small, double wide)
{
    int i = get_global_id(0);
    float once = early * 2;
    int acc = once;
    if (i == 3) {
        out[i] = small + wide; // early
        return;
    }
    for (int pc = 0; pc < 3; pc++) {
        int op = (pc + i) % 4; // op
        switch (op) { // switch
        case 0: {
            int z = acc + 1;
            acc = z; // zero
            break;
        }
        case 1:
            acc *= 2;
        case 2:
            acc -= 3;
            continue;
        default:
            for (int j = 0; j < op; j++) {
                if (j && acc > 2)
                    break; // bare
                acc += 2;
            }
        }
        out[i] += acc; // after
    }
    while (dead == i) { // spin
        acc++;
    }
    out[i + (dead < -1) * 1000] += acc; // last
}
