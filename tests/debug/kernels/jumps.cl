int f(int a) {
    if (a == 3)
        return 7;
    return a;
}
kernel void k(global int *x) {
    int i = get_global_id(0);
    if (i == 1)
        return;
    for (int j = 0; j < 4; j++) {
        if (j == i)
            /* Not this one. */ continue;
        if (j + i == 6)
            break;
        if (i == 7)
            goto out;
        switch (j) {
        case 1:
            x[i] += 1;
            break;
        case 2:
            break;
        default:
            x[i] += f(i);
        }
    }
    x[i] += 100;
out:
    x[i] += 1000;
    return;
}
