// Crop, resize, colour and rotation of a 4:2:0 picture in one pass. Each thread draws one pixel.
// It is plain C++, so that the tests can run it on the CPU.

struct Job {  // packed by painter.py
    const unsigned char *luma, *blue, *red;
    int luma_pitch, chroma_pitch;  // bytes from row to row
    int sample_bytes, chroma_step;  // chroma_step: bytes from one sample of a plane to its next
    int picture_height;
    float to_levels, black, luma_gain, red_from_red, green_from_blue, green_from_red, blue_from_blue;
    unsigned char* out;
    long long channel_stride, row_stride, column_stride;  // rotation is in these
    int x, y, width, height;  // the region, in stored pixels
    int out_width, out_height;
    int is_folded, padding;
};

// The stretch of a plane's row or column that one pixel averages. When enlarging, both filters are bilinear.
struct Span {
    float middle, reach;
    int first, stop;
    int start, count;  // the region's samples
    int shift;  // 1 if these are luma positions in a chroma plane
    bool is_tent;  // or else a box

    __device__ Span(int place, int places, int start, int count, int shift, bool is_tent)
        : start(start), count(count), shift(shift), is_tent(is_tent) {
        float scale = (float)count / places, length = fmaxf(scale, 1.0f);
        middle = (place + 0.5f) * scale - 0.5f;
        reach = is_tent ? length : 0.5f * (length + 1);
        first = (int)floorf(middle - reach) + 1;
        stop = (int)ceilf(middle + reach);
    }
    __device__ float weight(int i) const {
        float inside = reach - fabsf(i - middle);
        return is_tent ? inside : fminf(inside, 1.0f);
    }
    __device__ int sample(int i) const { return (start + (i < 0 ? 0 : i < count ? i : count - 1)) >> shift; }
};

__device__ Span chroma_span(int place, int places, int start, int count, bool is_repeated, bool is_tent) {
    if (is_repeated) return Span(place, places, start, count, 1, is_tent);
    return Span(place, places, start / 2, (count + 1) / 2, 0, is_tent);
}

// Whether an edge splits a chroma sample. As in `Picture.render`, that may slip in a crop that shrinks 1.5 times.
__device__ bool is_split(int start, int count, int places, bool may_slip) {
    return (start | count) & 1 && !(may_slip && 2 * count >= 3 * places);
}

__device__ float average(const unsigned char* plane, int pitch, int step, int bytes, Span across, Span down) {
    float sum = 0, weights_across = 0, weights_down = 0;
    for (int i = across.first; i < across.stop; i++) weights_across += across.weight(i);
    for (int j = down.first; j < down.stop; j++) {
        const unsigned char* row = plane + (long long)down.sample(j) * pitch;
        float in_row = 0;
        for (int i = across.first; i < across.stop; i++) {
            const unsigned char* at = row + across.sample(i) * step;
            in_row += across.weight(i) * (bytes == 1 ? *at : *(const unsigned short*)at);
        }
        sum += down.weight(j) * in_row;
        weights_down += down.weight(j);
    }
    return sum / (weights_across * weights_down);
}

__device__ unsigned char rounded(float level) { return (unsigned char)(fminf(fmaxf(level, 0.0f), 255.0f) + 0.5f); }

__device__ void draw_pixel(const Job& job, int column, int row) {
    bool is_resized = job.width != job.out_width || job.height != job.out_height;
    Span across(column, job.out_width, job.x, job.width, 0, job.is_folded);
    Span down(row, job.out_height, job.y, job.height, 0, job.is_folded);
    float luma = average(job.luma, job.luma_pitch, job.sample_bytes, job.sample_bytes, across, down);
    // As on the CPU, chroma is repeated for each pixel if nothing is resized, or if an edge splits a chroma sample.
    bool is_deep = job.sample_bytes == 2, may_slip = job.is_folded && job.width * job.height >= 256 * 256;
    bool repeats_across = !is_resized || is_split(job.x, job.width, job.out_width, may_slip);
    bool repeats_down = !is_resized || is_split(job.y, job.height, job.out_height, may_slip);
    repeats_down |= is_deep && repeats_across;
    across = chroma_span(column, job.out_width, job.x, job.width, repeats_across, job.is_folded);
    down = chroma_span(row, job.out_height, job.y, job.height, repeats_down, job.is_folded);
    if (!is_resized && is_deep)  // at this depth FFmpeg interpolates chroma between rows
        down = Span(job.y + row, job.picture_height, 0, job.picture_height / 2, 0, false);
    float blue = average(job.blue, job.chroma_pitch, job.chroma_step, job.sample_bytes, across, down);
    float red = average(job.red, job.chroma_pitch, job.chroma_step, job.sample_bytes, across, down);
    luma = (luma * job.to_levels - job.black) * job.luma_gain;
    blue = blue * job.to_levels - 128;
    red = red * job.to_levels - 128;
    unsigned char* out = job.out + row * job.row_stride + column * job.column_stride;
    out[0] = rounded(luma + job.red_from_red * red);
    out[job.channel_stride] = rounded(luma + job.green_from_blue * blue + job.green_from_red * red);
    out[2 * job.channel_stride] = rounded(luma + job.blue_from_blue * blue);
}

#ifdef __CUDACC__
extern "C" __global__ void draw(Job job) {
    int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column < job.out_width && row < job.out_height) draw_pixel(job, column, row);
}
#endif
