__kernel void unset(__global int *out)
{
    int i = get_global_id(0);
    float4 v;
    uchar2 c;
    double2 d;
    v.y = 2.0f;
    v.w = i;
    c.y = 7;
    d.x = 0.5;
    for (int k = 0; k < 4; k++) {
        int some, sum;
        if ((k + i) % 2 == 0)
            some = k + 10;
        for (int j = 0; j < 2; j++) {
            out[i] += j; // inner
            sum = j + k;
        }
    }
    out[i] += v.y + v.w + c.y + d.x; // last
}
