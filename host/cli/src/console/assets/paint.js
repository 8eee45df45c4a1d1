// Draws a series as Atlas does: each value holds until the next row.

/** Dots are drawn while there are this many pixels for each. */
const ROOM_FOR_A_DOT = 4;
const BAR_HEIGHT = 10;

/** `until` is where the last value ends. `colours` has `good`, `doubtful` and `muted`. */
export function paint(plot, { times, values, good, states }, until, colours) {
  const { ctx, bbox } = plot;
  const [pixel, start, bottom] = [devicePixelRatio, plot.scales.x.min, bbox.top + bbox.height];
  const x = (time) => plot.valToPos(Math.max(time, start), "x", true);
  const y = (value) => plot.valToPos(value, "y", true);
  const [sure, doubtful, ticks, doubtfulTicks] = [new Path2D(), new Path2D(), new Path2D(), new Path2D()];
  // Texts are bars. A step between two would cross the lanes of states that did not occur.
  const hasBars = states.length > 0;
  const hasDots = !hasBars && times.length * ROOM_FOR_A_DOT * pixel < bbox.width;

  for (const [index, value] of values.entries()) {
    const [left, isInside] = [x(times[index]), times[index] >= start];
    // Marks along the bottom show where the rows are, so a held value cannot pass for a measured one.
    if (isInside && good[index]) ticks.rect(left - pixel / 2, bottom - 5 * pixel, pixel, 5 * pixel);
    if (isInside && !good[index]) doubtfulTicks.rect(left - pixel, bottom - 10 * pixel, 2 * pixel, 10 * pixel);
    const end = times[index + 1] ?? until;
    if (value === null || (!isInside && end < start)) continue;
    const [line, before] = [good[index] ? sure : doubtful, values[index - 1] ?? value];
    // A step belongs to the line of the doubtful value, on either side of it.
    const riser = good[index - 1] === false ? doubtful : line;
    if (!hasBars) {
      riser.moveTo(left, y(before));
      riser.lineTo(left, y(value));
    }
    line.moveTo(left, y(value));
    line.lineTo(Math.max(x(end), left + pixel), y(value));
    if (hasDots && isInside) {
      line.moveTo(left + 1.5 * pixel, y(value));
      line.arc(left, y(value), 1.5 * pixel, 0, 2 * Math.PI);
    }
  }

  ctx.save();
  Object.assign(ctx, { lineWidth: (hasBars ? BAR_HEIGHT : 1.5) * pixel, lineCap: hasBars ? "butt" : "round" });
  ctx.fillStyle = colours.muted;
  ctx.fill(ticks);
  ctx.fillStyle = colours.doubtful;
  ctx.fill(doubtfulTicks);
  ctx.strokeStyle = colours.good;
  ctx.stroke(sure);
  ctx.strokeStyle = colours.doubtful;
  ctx.setLineDash([2 * pixel, 4 * pixel]);
  ctx.stroke(doubtful);
  ctx.restore();
}
