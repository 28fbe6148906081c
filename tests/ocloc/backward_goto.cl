// Built by ocloc as it stands, this gives a few work items wrong values.
#include "../device/kernels/common.h"

KERNEL(k) { uint x=IN(0),y=IN(1),z=ID,w=1,fuel=0,i0=0,i1=0,i2=0; bool p=x&1;
if (w % 3 == 1) { y = x * 5 + x;
if ((in[fuel&7] & 1) && ++fuel < 12) goto L1;
y = y * 33 + 7; } else { if (IN(3) & 1) { if ((in[fuel&7] & 1) && ++fuel < 12) goto L1;
OUT(10) += x; }
if (((z >> 8) & 1) && ++fuel < 12) goto L0; }
L0:;
if (w % 3 == 1) { if ((y % 3 == 1) && ++fuel < 12) goto L0;
if ((IN(2) & 2) && ++fuel < 12) goto L2;
if ((IN(3) & 4) && ++fuel < 12) goto L1; }
if ((in[fuel&7] & 1) && ++fuel < 12) goto L0;L1:;
OUT(9) += w;
L2:;
for (i0 = 0; i0 < (IN(4) & 3); i0++) { if (x % 3 == 1) { for (i2 = 0; i2 < (in[2] & 3); i2++) { p = z > IN(2);
if ((in[fuel&7] & 1) && ++fuel < 12) goto L2;
p = w > IN(2); }
for (i2 = 0; i2 < (IN(3) & 3); i2++) { if ((IN(5) & 2) && ++fuel < 12) goto L2;
if ((in[fuel&7] & 1) && ++fuel < 12) goto L0; } }
if ((x >> 8) & 1) { for (i2 = 0; i2 < (IN(3) & 3); i2++) { p = z > IN(2);
z = z * 5 + IN(fuel);
w = w * 3 + 7; }
for (i2 = 0; i2 < (in[2] & 3); i2++) { OUT(12) += z;
if ((in[fuel&7] & 1) && ++fuel < 12) goto L2; }
x = x * 5 + in[3]; }
if ((x >> 5) & 1) { for (i2 = 0; i2 < (in[2] & 3); i2++) { if ((p) && ++fuel < 12) goto L0;
OUT(10) += y;
p = x > IN(2); }
OUT(10) += w; } else { for (i2 = 0; i2 < (IN(4) & 3); i2++) { OUT(8) += x;
OUT(10) += w; }
OUT(9) += x; } }
OUT(0)=x;OUT(1)=y;OUT(2)=z;OUT(3)=w;OUT(4)=fuel;OUT(5)=p;}
