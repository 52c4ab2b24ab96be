-- The math library's constants. scripts/coefficients writes this file.
-- Polynomials start at the constant term, and the error noted is that of the fit alone.
return {
  f32 = {
    ln2 = 0x1.62e43p-1,
    log2_e = 0x1.715476p0,
    ln2_pieces = {
      0x1.62e4p-1, 0x1.7f7d1cp-20,
    },
    exp = { -- within 107/100 epsilon
      0x1.ffffeep-1, 0x1.fffdc2p-2, 0x1.555d42p-3, 0x1.573b92p-5,
      0x1.0ebbaap-7,
    },
    exp2 = { -- within 106/100 epsilon
      0x1.62e424p-1, 0x1.ebf9b6p-3, 0x1.c6bab8p-5, 0x1.3cec44p-7,
      0x1.5aadep-10,
    },
    expm1 = { -- within 12/100 epsilon
      0x1.fffffep-2, 0x1.5554b4p-3, 0x1.5556f6p-5, 0x1.122542p-7,
      0x1.6b969ep-10,
    },
    x_coth = { -- within 2/100 epsilon
      0x1.55551ep-2, -0x1.6aa362p-6,
    },
    sinh = { -- within 12/100 epsilon
      0x1.5554bp-3, 0x1.122794p-7,
    },
    cosh = { -- within 1/100 epsilon
      0x1p-1, 0x1.5554e6p-5, 0x1.6d4f3cp-10,
    },
    log10_2_pieces = {
      0x1.344p-2, 0x1.3509f6p-18,
    },
    log10_e = 0x1.bcb7b2p-2,
    atanh = { -- within 3/100 epsilon
      0x1.5555b4p-2, 0x1.992a9ap-3, 0x1.36efp-3,
    },
    atanh_to_third = { -- within 161/100 epsilon
      0x1.555e44p-2, 0x1.95df7ap-3, 0x1.5bfcb2p-3,
    },
    log_factors = {
      0x1p0, 0x1.e1e1e2p-1, 0x1.c726cap-1, 0x1.af286cp-1,
      0x1.99a91ep-1, 0x1.86186ep-1, 0x1.746c14p-1, 0x1.6434f2p-1,
      0x1.55658ap-1, 0x1p0, 0x1p0, 0x1p0,
      0x1.5564b8p0, 0x1.3b1c1ep0, 0x1.249534p0, 0x1.1118p0,
    },
    log_offsets = {
      0, 0x1.f0a30ap-5, 0x1.e2135ep-4, 0x1.5ff306p-3,
      0x1.c8b1e8p-3, 0x1.1675aap-2, 0x1.45ef86p-2, 0x1.738548p-2,
      0x1.9f01a2p-2, 0, 0, 0,
      -0x1.26c448p-2, -0x1.a97596p-3, -0x1.118d54p-3, -0x1.08c18ap-4,
    },
    log1p = { -- within 61/100 epsilon
      -0x1.00000cp-1, 0x1.559474p-2, -0x1.feffa8p-3,
    },
    cbrt = { -- within 61329/100 epsilon
      0x1.0129fap-1, 0x1.6c276cp-1, -0x1.0d8c9ap-2, 0x1.97a14cp-5,
    },
    cbrt2 = 0x1.428a3p0,
    twelfth_pieces = {
      0x1.555554p-4, 0x1.555554p-28,
    },
    long_log = { -- within 4/100 epsilon
      0x1.999aap-7, 0x1.241a44p-9, 0x1.e8e6f8p-12,
    },
    pi_pieces = {
      0x1.921fb4p1, 0x1.4442dp-23, 0x1.846988p-47,
    },
    sin = { -- within 7/100 epsilon
      -0x1.55554ap-3, 0x1.110e86p-7, -0x1.9f614p-13, 0x1.5ce744p-19,
    },
    x_cot = { -- within 7/100 epsilon
      -0x1.55553ep-2, -0x1.6c2b9ep-6, -0x1.127f28p-9, -0x1.063692p-12,
    },
    asin = { -- within 5/100 epsilon
      0x1.5555c8p-3, 0x1.330204p-4, 0x1.747bb6p-5, 0x1.8c3e92p-6,
      0x1.595bfcp-5,
    },
    atan = { -- within 15/100 epsilon
      -0x1.5554dcp-2, 0x1.9978ecp-3, -0x1.230a96p-3, 0x1.b4deecp-4,
      -0x1.3552p-4, 0x1.61f354p-5, -0x1.0c2034p-6, 0x1.7ebcdap-9,
    },
    erf = { -- within 33/100 epsilon
      0x1.06ebaep-3, 0x1.45f29p-1, 0x1.a523b6p-4, -0x1.3cbd96p-6,
      0x1.d3f79p-13, 0x1.449134p-10, -0x1.8a70dp-12, 0x1.506d82p-15,
    },
    erfc = { -- within 7/100 epsilon
      0x1.03148cp-1, -0x1.8df4cep0, 0x1.5d407p1, -0x1.b0fd88p1,
      0x1.797a4cp1, -0x1.86b838p0, 0x1.964324p-9, 0x1.45ff96p-1,
      -0x1.ed2c3cp-3, -0x1.eb1742p-3,
    },
    erf_pieces = { -- within 44/100 epsilon
      {
        0, 0x1.1af54ep-2, 0x1.0a7ef6p-1, 0x1.6c1c98p-1,
        0x1.af767ap-1, 0x1.d8865ep-1, 0x1.eea556p-1, 0x1.f92d08p-1,
        0x1.fd9ae2p-1, 0x1.ff4048p-1, 0x1.ffcaa8p-1, 0x1.fff2dp-1,
        0x1.fffd1ap-1, 0x1.ffff7p-1, 0x1.ffffe8p-1, 0x1.fffffcp-1,
      },
      {
        0x1.20dd76p0, 0x1.0f5d18p0, 0x1.c1efccp-1, 0x1.492e44p-1,
        0x1.a911fp-2, 0x1.e4653p-3, 0x1.e72374p-4, 0x1.b05534p-5,
        0x1.529ba8p-6, 0x1.d41458p-8, 0x1.1d82b8p-9, 0x1.336148p-11,
        0x1.240438p-13, 0x1.e9c894p-16, 0x1.6b1194p-18, 0x1.d815aap-21,
      },
      {
        -0x1.f2ff74p-17, -0x1.0f5becp-2, -0x1.c1ef0ap-2, -0x1.edc70cp-2,
        -0x1.a91046p-2, -0x1.2ec176p-2, -0x1.6d6032p-3, -0x1.7a53acp-4,
        -0x1.52b36ep-5, -0x1.0771dap-6, -0x1.63e96p-8, -0x1.a7d668p-10,
        -0x1.a9b408p-12, -0x1.a5e6b4p-14, -0x1.160642p-15, -0x1.0a76c8p-21,
      },
      {
        -0x1.808ceep-2, -0x1.3c9e02p-2, -0x1.2bfdcp-3, 0x1.b6ab18p-6,
        0x1.1b6226p-3, 0x1.571c1ap-3, 0x1.1c2952p-3, 0x1.714776p-4,
        0x1.8b0788p-5, 0x1.63e9c8p-6, 0x1.11b216p-7, 0x1.69b66p-9,
        0x1.9eae7p-11, 0x1.98b2ep-13, 0x1.4fc012p-15, 0x1.1a55cp-17,
      },
      {
        -0x1.e6f1d4p-8, 0x1.024054p-3, 0x1.74ff7ep-3, 0x1.349302p-3,
        0x1.1a017ap-4, -0x1.5a71ccp-8, -0x1.6546bap-5, -0x1.8456d2p-5,
        -0x1.1428b6p-5, -0x1.2fc898p-6, -0x1.3b47b2p-7, -0x1.8847c6p-9,
        -0x1.da66fep-10, 0x1.3d72eap-14, 0x1.b9da4cp-11, -0x1.96b258p-13,
      },
      {
        0x1.226396p-3, 0x1.4bfaecp-4, 0x1.104038p-7, -0x1.aac02cp-5,
        -0x1.1acca4p-4, -0x1.811d4p-5, -0x1.e7503p-7, 0x1.af79d6p-8,
        0x1.ad69cep-7, 0x1.5ec8a4p-7, 0x1.8a2f14p-8, 0x1.6ed52ep-9,
        0x1.ed25d8p-11, 0x1.775f9p-12, 0x1.82dd74p-13, -0x1.42dff2p-20,
      },
    },
    phi_pieces = { -- within 159/100 epsilon
      {
        0x1p-1, 0x1.3bf146p-2, 0x1.44ed0ep-3, 0x1.11a46cp-4,
        0x1.74bceep-6, 0x1.96f4d4p-8, 0x1.61de2ep-10, 0x1.e7dc84p-13,
        0x1.09aed6p-15, 0x1.c80d14p-19, 0x1.33d2dap-22, 0x1.464eeap-26,
        0x1.0f4cp-30, 0x1.617cbcp-35, 0x1.68a126p-40, 0,
      },
      {
        -0x1.988452p-2, -0x1.6883d2p-2, -0x1.ef8e5cp-3, -0x1.094088p-3,
        -0x1.ba4b5cp-5, -0x1.1f2f04p-6, -0x1.22720ap-8, -0x1.c98996p-11,
        -0x1.18aa2p-13, -0x1.0c2b86p-16, -0x1.8f1d5cp-20, -0x1.ce9faep-24,
        -0x1.a1a52cp-28, -0x1.25a9b8p-32, -0x1.41a97p-37, 0,
      },
      {
        -0x1.2aceb2p-20, 0x1.687acep-4, 0x1.ef89f6p-4, 0x1.8de23p-4,
        0x1.ba5142p-5, 0x1.66ffa8p-6, 0x1.b3a74ap-8, 0x1.903de2p-10,
        0x1.1878b6p-12, 0x1.2d447ep-15, 0x1.f1a5b4p-19, 0x1.3cc064p-22,
        0x1.374106p-26, 0x1.d8beep-31, 0x1.15b346p-35, 0,
      },
      {
        0x1.106d2ep-4, 0x1.688e7ep-5, 0x1.334a94p-22, -0x1.ba093cp-6,
        -0x1.ba3fd8p-6, -0x1.f6967ep-7, -0x1.8348a6p-8, -0x1.acebcep-10,
        -0x1.5eb572p-12, -0x1.adce0ep-15, -0x1.8e683p-18, -0x1.190958p-21,
        -0x1.2f03f8p-25, -0x1.f4e934p-30, -0x1.3e1a0ep-34, 0,
      },
      {
        -0x1.3125bep-13, -0x1.452e7p-6, -0x1.475cc8p-6, -0x1.91c08ep-8,
        0x1.1eb48p-8, 0x1.81aeeap-8, 0x1.b4f9bp-9, 0x1.3903aep-10,
        0x1.383006p-12, 0x1.c355c4p-15, 0x1.e309c6p-18, 0x1.83aee6p-21,
        0x1.d6983p-25, 0x1.b28866p-29, 0x1.3285f6p-33, 0,
      },
      {
        -0x1.39a198p-7, -0x1.31b7a8p-8, 0x1.05ap-8, 0x1.7b5d02p-8,
        0x1.2348ecp-9, -0x1.512edcp-11, -0x1.1fbc24p-10, -0x1.308fdap-11,
        -0x1.83d08ep-13, -0x1.4fdf28p-15, -0x1.9fd47cp-18, -0x1.7942ep-21,
        -0x1.fd5b3p-25, -0x1.026af6p-28, -0x1.8cef0ep-33, 0,
      },
    },
    log2_phi = { -- within 243/100 epsilon
      0x1.26af42p0, -0x1.d62848p-2, 0x1.b0152cp-5, 0x1.e93a7p-8,
      0x1.ee617ap-12, -0x1.42bf3p-15, -0x1.c23634p-18,
    },
    erfinv = { -- within 42/100 epsilon
      -0x1.d203c2p-4, 0x1.db2acp-3, 0x1.7a2e9ap-7, -0x1.2fe208p-9,
      -0x1.2e3088p-13, 0x1.c6e7ep-15, 0x1.7da7f6p-21, -0x1.666556p-20,
      0x1.49e264p-23, -0x1.920bf6p-28,
    },
    erfinv_tail = { -- within 31/100 epsilon
      -0x1.481f7cp-3, 0x1.372674p-7, 0x1.4594cap-10, -0x1.e26cb4p-11,
      0x1.6e94c8p-13, -0x1.66d028p-13, 0x1.7e943ap-18,
    },
  },
  f64 = {
    ln2 = 0x1.62e42fefa39efp-1,
    log2_e = 0x1.71547652b82fep0,
    ln2_pieces = {
      0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45,
    },
    exp = { -- within 3/100 epsilon
      0x1p0, 0x1.0000000000007p-1, 0x1.55555555554d2p-3,
      0x1.555555555130fp-5, 0x1.1111111130bfcp-7, 0x1.6c16c1825ad1p-10,
      0x1.a01a00fd7f195p-13, 0x1.a0199e1b71fb8p-16, 0x1.71df82959ffbep-19,
      0x1.28aa3c1680272p-22, 0x1.acf4a082f6192p-26,
    },
    exp2 = { -- within 3/100 epsilon
      0x1.62e42fefa39fp-1, 0x1.ebfbdff82c59dp-3, 0x1.c6b08d7049d83p-5,
      0x1.3b2ab6fba12fcp-7, 0x1.5d87fe7922bb6p-10, 0x1.4309130b8ebe7p-13,
      0x1.ffcbfa6283ad6p-17, 0x1.62bfcf355df27p-20, 0x1.b528b5f1c9599p-24,
      0x1.e60f331bc3421p-28, 0x1.e4b81557c01c4p-32,
    },
    expm1 = { -- within 9/100 epsilon
      0x1.0000000000005p-1, 0x1.555555555554fp-3, 0x1.555555555227ap-5,
      0x1.1111111114de1p-7, 0x1.6c16c17ec5aa3p-10, 0x1.a01a0186eb397p-13,
      0x1.a019a7d50d015p-16, 0x1.71de670883f9fp-19, 0x1.28a16fc06d743p-22,
      0x1.ae97f20902b06p-26,
    },
    x_coth = { -- within 1/100 epsilon
      0x1.555555555553ep-2, -0x1.6c16c16bebb95p-6, 0x1.1566aaf1eb643p-9,
      -0x1.bbd41b11506b1p-13, 0x1.6375f27feb1c8p-16,
    },
    sinh = { -- within 1/100 epsilon
      0x1.5555555555559p-3, 0x1.111111110f624p-7, 0x1.a01a01b0250bfp-13,
      0x1.71ddf79e1b82bp-19, 0x1.af601c555cc52p-26,
    },
    cosh = { -- within 2/100 epsilon
      0x1.000000000000bp-1, 0x1.5555555550259p-5, 0x1.6c16c1854151dp-10,
      0x1.a01997864c8cbp-16, 0x1.28af7fd454b78p-22,
    },
    log10_2_pieces = {
      0x1.34413509f78p-2, 0x1.fef311f12b358p-46,
    },
    log10_e = 0x1.bcb7b1526e50ep-2,
    atanh = { -- within 7/100 epsilon
      0x1.5555555555773p-2, 0x1.99999998f16e2p-3, 0x1.249249b1b548dp-3,
      0x1.c71c01a43295fp-4, 0x1.7474d944cab1ap-4, 0x1.385387c529081p-4,
      0x1.3ab91c93d0eedp-4,
    },
    atanh_to_third = { -- within 23/100 epsilon
      0x1.5555555555936p-2, 0x1.99999998ebf6p-3, 0x1.249249781f4dbp-3,
      0x1.c71c4a71f2468p-4, 0x1.74624f74c5f01p-4, 0x1.3aa930508bdf1p-4,
      0x1.163f1e5377955p-4, 0x1.95a1a4ef7e4b6p-5, 0x1.6b4c33e531f43p-4,
    },
    cbrt = { -- within 4154237276676/100 epsilon
      0x1.d7acf5ad1d688p-2, 0x1.bd6e7d3c5476p-1, -0x1.f1357f4bfefc4p-2,
      0x1.7bb7f0d1b1e35p-3, -0x1.f2e12cb5c3c76p-6,
    },
    cbrt2 = 0x1.428a2f98d728bp0,
    twelfth_pieces = {
      0x1.5555555555555p-4, 0x1.5555555555555p-58,
    },
    long_log = { -- within 1/100 epsilon
      0x1.9999999999968p-7, 0x1.2492492498d3bp-9, 0x1.c71c71bc785c3p-12,
      0x1.745d1bc2b2a74p-14, 0x1.3b12991add008p-16, 0x1.113a04459dcc4p-18,
      0x1.dad2bdd44c2a7p-21, 0x1.017673a0139f8p-22,
    },
    pi_pieces = {
      0x1.921fb54442d18p1, 0x1.1a62633145c06p-53, 0x1.c1cd129024e08p-106,
    },
    short_pi_pieces = {
      0x1.921fb544p1, 0x1.0b4611a4p-33, 0x1.13198a2cp-64,
      0x1.01b839a252049p-95,
    },
    sin = { -- within 1/100 epsilon
      -0x1.5555555555555p-3, 0x1.11111111110c8p-7, -0x1.a01a01a014d6fp-13,
      0x1.71de3a52a0b15p-19, -0x1.ae6454d474585p-26, 0x1.6123cd0744a31p-33,
      -0x1.ae438475ced4ep-41, 0x1.8832a971b899cp-49,
    },
    x_cot = { -- within 3/100 epsilon
      -0x1.555555555556bp-2, -0x1.6c16c16c1164fp-6, -0x1.1566abc3bafd8p-9,
      -0x1.bbd776be8decbp-13, -0x1.66a969f8d4d6bp-16, -0x1.2272bcb8823eep-19,
      -0x1.d8c4261469cf3p-23, -0x1.69389c9f66b16p-26, -0x1.aa85996cc033ep-29,
    },
    asin = { -- within 7/100 epsilon
      0x1.555555555539p-3, 0x1.333333336e837p-4, 0x1.6db6db4277cacp-5,
      0x1.f1c72c3a005fcp-6, 0x1.6e89f423cc7c2p-6, 0x1.1c6be37f3210fp-6,
      0x1.c6fd9a4f0237ap-7, 0x1.8ec40ee0dad52p-7, 0x1.abc5a3d1dc311p-8,
      0x1.3ffb9667a0d48p-6, -0x1.09de67f0bc318p-6, 0x1.057165d95d326p-5,
    },
    atan = { -- within 3/100 epsilon
      -0x1.5555555555526p-2, 0x1.99999999955b4p-3, -0x1.249249237f591p-3,
      0x1.c71c717fcff71p-4, -0x1.745d11ae7fbbbp-4, 0x1.3b13669ab30e6p-4,
      -0x1.110e512b51c31p-4, 0x1.e1bba69c87b2p-5, -0x1.ae5e73838f8e2p-5,
      0x1.82dad9dd3a6cap-5, -0x1.59a40421c552ep-5, 0x1.2c2e64fd3b692p-5,
      -0x1.e9fa218b633d9p-6, 0x1.683cdad84aa67p-6, -0x1.c78fe15077441p-7,
      0x1.d7b9334ef7c44p-8, -0x1.7a3996d034e4p-9, 0x1.b3fab173241e6p-11,
      -0x1.3f362616e1e14p-13, 0x1.bbed48cb22732p-17,
    },
    erf = { -- within 12/100 epsilon
      0x1.06eba8214db68p-3, 0x1.45f306dc9c8cfp-1, 0x1.a4f4e2a1aa726p-4,
      -0x1.39668590c01fbp-6, -0x1.b6b6a0d22fcb8p-13, 0x1.bca6911eb46cfp-10,
      -0x1.3566357680061p-11, 0x1.b29886282fac4p-16, 0x1.0e3458661ac09p-14,
      -0x1.f03c1d49cfbf9p-16, 0x1.a9d3b290cec26p-19, 0x1.a413e05e0d248p-19,
      -0x1.11133ae1f3e2p-19, 0x1.316b24b7f108ep-21, -0x1.72471846dcf46p-27,
      -0x1.1c0838a9814cp-24, 0x1.2a3e86b381451p-25, -0x1.736b4e2a499abp-27,
      0x1.4578e99bf9a7bp-29, -0x1.9ed37f57c067ep-32, 0x1.7ba2428b3ec7fp-35,
      -0x1.db19401ed35ffp-39, 0x1.6ceb2d596e23dp-43, -0x1.03cb307388043p-48,
    },
    erfc = { -- within 4/100 epsilon
      0x1.03148b5f9261dp-1, -0x1.8df4cdbd61a96p0, 0x1.5d40a2324c59ap1,
      -0x1.b0fdddbee44f8p1, 0x1.79703b4382f4cp1, -0x1.86984b2e39634p0,
      0x1.23872136f3e9bp-7, 0x1.426c152fa79bdp-1, -0x1.2b78987730492p-2,
      -0x1.b58ada196a2b4p-3, 0x1.b202e25e8e8bcp-3, 0x1.6ac4529f28dcp-4,
      -0x1.17b4e39d6871p-3, -0x1.cbf1c41a9c07cp-5, 0x1.69538984b14dep-4,
      0x1.9ff3724cad184p-5, -0x1.bb7fb4011c649p-5, -0x1.9f186e431180dp-5,
      0x1.9c3d3c1d3cfb2p-6, 0x1.69383e81343f9p-5, -0x1.2987b81a68e91p-12,
      -0x1.7d7cde07f8db9p-6, -0x1.390acb5fa0d95p-7,
    },
    erfinv = { -- within 7/100 epsilon
      0x1.3f40e5dae5b77p-1, 0x1.eedbebdce73e7p-3, -0x1.780def1d3f585p-8,
      -0x1.b6666b152bcbp-11, 0x1.9912c04a5e7aap-13, -0x1.aab13d1bcfbacp-17,
      -0x1.d539ca2470452p-20, 0x1.e32b0d38ca0cfp-22, -0x1.96f81ba807c3ap-26,
      -0x1.77b39db9fb0dap-28, 0x1.3155513bc80dep-30, -0x1.146ced1dffe93p-35,
      -0x1.30d69b85360e3p-36, 0x1.7bdce54f76943p-39, 0x1.b6940f1ae977ap-48,
      -0x1.dcf998b87bbbp-45, 0x1.c9cdc75812d42p-48, 0x1.3fcd6387da342p-52,
      -0x1.799c0816c0f34p-53, 0x1.d0dea5993715cp-57, 0x1.35cd21429f158p-59,
      -0x1.bf39633e0001ep-62, -0x1.af049d927a5fp-67, 0x1.341d911b1ceb5p-68,
    },
    erfinv_tail = { -- within 7/100 epsilon
      -0x1.481f8bb2dc15ap-3, 0x1.372133eee9042p-7, 0x1.489feee3d3258p-10,
      -0x1.bfc3d01152d3bp-11, 0x1.359eeb7b9d80ep-12, -0x1.61bcb20ba6614p-14,
      0x1.660923b8dbe03p-16, -0x1.334fa3cc8402ap-18, 0x1.3a7e79f61f18fp-21,
      0x1.510d2f35119a1p-23, -0x1.6e440a70e2975p-23, 0x1.6925143d0a2f7p-24,
      -0x1.d1bb476994fcdp-26, 0x1.2085e197673afp-28, 0x1.61a323526e77dp-30,
      -0x1.4d7f940685a65p-30, 0x1.f491de28eb047p-32, -0x1.6e53ccaf1cc4ap-34,
      -0x1.862e4c5e31ffbp-37, 0x1.15b48f679543bp-36, -0x1.c46ad1e1125ebp-38,
      0x1.e1e6647f87894p-41, 0x1.aeaf244ed8e62p-42, -0x1.965682863b17p-43,
      0x1.337802839b40ap-46, 0x1.1ce44ccd6194dp-48, -0x1.a299ffe984296p-51,
    },
    gelu_linear = {
      0x1.9884533d4365p0, 0x1.1a1f9678a0175p-53,
    },
    gelu_cubic = {
      0x1.2444f2a4d8b4ap-4, 0x1.e937bc5d62e38p-57,
    },
  },
}
