typedef enum { RED, GREEN = 5, BLUE } colour;
enum access { READ = 1, WRITE = 2, EXECUTE = 4 };
enum { LIMIT = 7, BELOW = -3 };
enum big { TOP = 0x80000000u };
typedef float real;
typedef struct { real x, y; } point;
typedef struct node { int key; point at; colour hue; float4 v; short pad[3]; struct node *next; } node_t;
union word { uint bits; float value; };
typedef struct { int a; short b; } only_cast;
struct flags { uint lo; union { int i; float f; }; };

kernel void typed(global int *out, local int *tile, float scale) {
    colour hue = GREEN;
    enum access mode = READ | EXECUTE;
    enum big top = TOP;
    node_t n = {3, {1.5f, scale}, BLUE, (float4)(1, 2, 3, 4), {1, 2, 3}, 0};
    union word w;
    struct flags fl;
    fl.i = 3;
    w.value = scale;
    int4 i = (int4)(1, -2, 3, -4) * (int)scale;
    float3 t = n.v.xyz;
    const uchar8 c = (uchar8)(1, 2, 3, 4, 250, 251, 252, 253);
    size_t id = get_global_id(0);
    out[id] = LIMIT + ((global only_cast *)out)->b + hue + mode + i.x + t.x + c.s0 + top; // end
}
