// What a threshold makes of the scores, which are the log-odds of melanoma.

/** The four outcomes. With a `prevalence`, they are those expected among `total` images. */
export function outcomes({ positive, negative }, threshold, prevalence, total = 1000) {
  const over = (scores) => scores.filter((score) => score >= threshold).length / scores.length;
  const [recall, alarmRate] = [over(positive), over(negative)];
  const [ill, well] = prevalence
    ? [total * prevalence, total * (1 - prevalence)]
    : [positive.length, negative.length];
  const [found, alarms] = [Math.round(ill * recall), Math.round(well * alarmRate)];
  const [missed, cleared] = [Math.round(ill) - found, Math.round(well) - alarms];
  const accuracy = (found + cleared) / (ill + well);
  const precision = found + alarms ? found / (found + alarms) : null;
  return { found, missed, alarms, cleared, recall, alarmRate, accuracy, precision };
}
