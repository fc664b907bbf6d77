// Draws how many times as fast as warm Spark each workload is, as SVG.
const [ROW, LEFT, WIDTH] = [22, 90, 480];

export function chartOf(ratios) {
  const most = Math.max(...ratios.map(([, ratio]) => ratio), 2);
  const xOf = (ratio) => Math.round(LEFT + (WIDTH * ratio) / most);
  const bottom = 30 + ROW * ratios.length;
  const bars = ratios.map(([name, ratio], i) => {
    const y = 30 + ROW * i;
    const bar = `<rect x="${LEFT}" y="${y}" width="${xOf(ratio) - LEFT}" height="16" fill="${ratio < 1 ? '#999' : '#d9531e'}"/>`;
    return `<text x="${LEFT - 8}" y="${y + 12}" text-anchor="end">${name}</text>${bar}<text x="${xOf(Math.max(ratio, 1)) + 6}" y="${y + 12}">${ratio.toFixed(1)}×</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="640" height="${bottom + 24}" font-family="sans-serif" font-size="13" role="img">
<title>firesteel's speed, in times that of warm Scala Spark</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="${LEFT}" y="18" font-weight="bold">Times as fast as warm Scala Spark</text>
${bars.join('\n')}
<path d="M${xOf(1)} 26V${bottom}" stroke="#000"/><text x="${xOf(1)}" y="${bottom + 15}" text-anchor="middle">Spark</text>
</svg>
`;
}
