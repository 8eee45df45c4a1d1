// Draws a series as Atlas does: each value holds until the next row.

/** Dots are drawn while there are this many pixels for each. */
const ROOM_FOR_A_DOT = 4;

/** `until` is where the last value ends. `colours` has `good`, `doubtful` and `muted`. */
export function paint(plot, { times, values, good }, until, colours) {
  const { ctx, bbox } = plot;
  const [pixel, start, bottom] = [devicePixelRatio, plot.scales.x.min, bbox.top + bbox.height];
  const x = (time) => plot.valToPos(Math.max(time, start), "x", true);
  const y = (value) => plot.valToPos(value, "y", true);
  const [sure, doubtful, ticks] = [new Path2D(), new Path2D(), new Path2D()];
  const hasDots = times.length * ROOM_FOR_A_DOT * pixel < bbox.width;

  for (const [index, value] of values.entries()) {
    const [left, isInside] = [x(times[index]), times[index] >= start];
    // Marks along the bottom show where the rows are, so a held value cannot pass for a measured one.
    if (isInside) ticks.rect(left - pixel / 2, bottom - 5 * pixel, pixel, 5 * pixel);
    if (value === null) continue;
    const [line, before] = [good[index] ? sure : doubtful, values[index - 1] ?? value];
    // A step belongs to the line of the doubtful value, on either side of it.
    const riser = good[index - 1] === false ? doubtful : line;
    riser.moveTo(left, y(before));
    riser.lineTo(left, y(value));
    line.moveTo(left, y(value));
    line.lineTo(Math.max(x(times[index + 1] ?? until), left + pixel), y(value));
    if (hasDots && isInside) {
      line.moveTo(left + 1.5 * pixel, y(value));
      line.arc(left, y(value), 1.5 * pixel, 0, 2 * Math.PI);
    }
  }

  ctx.save();
  Object.assign(ctx, { lineWidth: 1.5 * pixel, lineCap: "round", fillStyle: colours.muted });
  ctx.fill(ticks);
  ctx.strokeStyle = colours.good;
  ctx.stroke(sure);
  ctx.strokeStyle = colours.doubtful;
  ctx.setLineDash([2 * pixel, 4 * pixel]);
  ctx.stroke(doubtful);
  ctx.restore();
}
