"use strict";
const LEFT = 190, ROW = 17, MOST_BANDS = 12, MOST_ACTIONS = 8, PAGE = 200, ODD = 3, LONG = 30;
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en", { signDisplay: "negative" });

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function runningTotals(steps) {
  let total = 0;
  return steps.map((step) => (total += step));
}

function commonest(pairs, count) {
  const totals = new Map();
  for (const [key, amount] of pairs) totals.set(key, (totals.get(key) || 0) + amount);
  return [...totals].filter((pair) => pair[1] > 0).sort((a, b) => b[1] - a[1]).slice(0, count).map((pair) => pair[0]);
}

// A row is a heading, or a label with bars [from, to, height], each between 0 and 1, and perhaps dark marks at its foot.
function draw(canvas, rows, ticks) {
  const width = canvas.clientWidth, height = rows.length * ROW + 24, scale = devicePixelRatio;
  Object.assign(canvas, { width: width * scale, height: height * scale });
  const pen = canvas.getContext("2d"), span = width - LEFT;
  pen.scale(scale, scale);
  rows.forEach(({ heading, label, colour, bars, marks = [], since = 0 }, index) => {
    const floor = (index + 1) * ROW, text = heading ?? label;
    Object.assign(pen, { fillStyle: "#1c1c1c", textAlign: bars ? "right" : "left", font: `${bars ? "" : "bold "}12px system-ui, sans-serif` });
    pen.fillText(bars && text.length > 28 ? `${text.slice(0, 14)}…${text.slice(-13)}` : text, bars ? LEFT - 6 : LEFT, floor - 4);
    if (!bars) return;
    pen.fillStyle = "#f2f2f2";
    pen.fillRect(LEFT + since * span, floor - ROW + 2, (1 - since) * span, ROW - 2);
    for (const [from, to, size, fill = colour] of [...bars, ...marks.map((mark) => [...mark, "#111"])]) {
      const left = Math.floor(from * span);
      pen.fillStyle = fill;
      pen.fillRect(LEFT + left, floor, Math.max(Math.floor(to * span) - left, 1), -size * (ROW - 2));
    }
  });
  Object.assign(pen, { fillStyle: "#555", font: "12px system-ui, sans-serif" });
  for (const [at, text] of ticks.filter(([, text], index) => text !== ticks[index - 1]?.[1])) {
    pen.textAlign = at < 0.1 ? "left" : at > 0.9 ? "right" : "center";
    pen.fillRect(LEFT + Math.min(at * span, span - 1), height - 23, 1, 4);
    pen.fillText(text, LEFT + at * span, height - 6);
  }
}

// The time or number of each of a timeline's events, and which of them are of a session.
function chosen(line, session) {
  const times = line.times ? runningTotals(line.times) : line.steps.map((_, event) => event + line.events - line.steps.length);
  return { times, events: [...times.keys()].filter((event) => session === "" || line.sessions[event] === Number(session)) };
}

// Seconds since some start of the log's own, as 2 d 03:04:05.
function elapsed(seconds) {
  const size = Math.abs(seconds), days = Math.floor(size / 86400);
  return `${seconds < 0 ? "-" : ""}${days ? `${days} d ` : ""}${new Date(size * 1000).toISOString().slice(11, 19)}`;
}

function show(data) {
  data.surprising = data.surprising.filter((each) => each.surprise >= 0.05);
  byId("unsurprised").hidden = data.surprising.length > 0;
  byId("surprises").hidden = !data.has_surprise;
  const ifSurprise = (item) => (data.has_surprise ? [item] : []);
  const states = new Map(data.states), targets = data.likeliest.map((pair) => pair[0]);
  const per = new Map(data.per), titled = (name) => (per.has(name) ? `${name} (of the event's ${per.get(name)})` : name);
  const clock = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium", timeZone: data.zone });
  const written = (seconds) => (Math.abs(seconds) < data.earliestDate ? elapsed(seconds) : clock.format(seconds * 1000));
  const when = (value) => (data.timed ? written(value) : `event ${number(value + 1)}`);
  const counts = { events: 0, users: 0, sessions: 0, ...data.counts };
  document.title = byId("title").textContent = data.title;
  const mean = data.log_likelihood / Math.max(counts.events - (counts.skipped || 0), 1);
  const scores = data.labelled.map(([name, events, matched]) => [`right, of ${number(events)} hidden labels of ${name}`, `${Math.round((100 * matched) / events)}%`]);
  if (Math.abs(mean) > 1e-9) scores.push(["log-likelihood an event", mean]);
  const likeliest = (source, name, event) => states.get(name)[source.beliefs[name][0][0][event]] + (data.mode === "path" ? "" : ` (${source.beliefs[name][1][0][event]}%)`);
  for (const [label, value] of [...Object.entries(counts), ...scores, ["mode", data.mode]]) {
    if (label === "skipped" && !value) continue;
    const card = add(byId("summary"), "div");
    add(card, "b", number(value));
    card.append(label);
  }
  for (const [name, top] of data.likeliest) {
    const shares = top.filter((pair) => pair[1]).map(([state, events]) => `${states.get(name)[state]} (${Math.round((100 * events) / counts.events)}%)`);
    add(byId("likeliest"), "p", `Most probable ${titled(name)}, by share of events: ${shares.join(", ")}`);
  }

  function drawOverTime() {
    if (!targets.length || !data.overTime.length) return;
    const buckets = data.overTime.map((cell) => cell[0]), first = Math.min(...buckets), count = Math.max(...buckets) - first + 1;
    const highest = Math.max(...data.overTime.map((cell) => cell[2]));
    const rows = commonest(data.overTime.map((cell) => cell.slice(1)), 40).map((state) => ({
      label: states.get(targets[0])[state],
      colour: data.colours[0],
      bars: data.overTime.filter((cell) => cell[1] === state).map(([bucket, , events]) => [(bucket - first) / count, (bucket - first + 0.9) / count, Math.sqrt(events / highest)]),
    }));
    byId("over-time-title").textContent = `${titled(targets[0])} over time`;
    byId("over-time-note").textContent = `Events by most probable state, on a square-root scale up to ${number(highest)} a bar.`;
    draw(byId("over-time"), rows, [0, 0.33, 0.66, 1].map((at) => [at, when(Math.round((first + at * count) * data.step))]));
  }

  function drawTimeline() {
    const line = data.timelines[byId("user").value], session = byId("session").value;
    if (!line) return;
    const lefts = runningTotals(line.steps), pauses = new Set(line.pauses);
    const { times, events } = chosen(line, session);
    const right = (event) => (pauses.has(event) || event + 1 === lefts.length ? lefts[event] + 8 : lefts[event + 1]);
    const start = lefts[events[0]], span = right(events.at(-1)) - start || 1;
    const bar = (event, size) => [(lefts[event] - start) / span, (right(event) - start) / span, size];
    const tick = (event) => [bar(event)[0], bar(event)[0], 1];
    const chance = (name, event, state) => line.beliefs[name][0].reduce((sum, rank, at) => sum + (rank[event] === state) * line.beliefs[name][1][at][event], 0);
    const rows = [];
    targets.forEach((name, index) => {
      if (per.has(name)) {
        const { state, total, bands } = line.copies[name], cut = bands.length < total ? ` (the ${bands.length} most named of ${number(total)})` : "";
        rows.push({ heading: `${name}: ${state}, by ${per.get(name)}${cut}` });
        for (const [label, percents] of bands) {
          const since = events.find((event) => percents[event] >= 0);
          if (since !== undefined) rows.push({ label, since: bar(since)[0], colour: data.colours[index % 6], bars: events.map((event) => bar(event, Math.max(percents[event], 0) / 100)) });
        }
        return;
      }
      const [ranks, percents] = line.beliefs[name];
      const truth = Object.hasOwn(line.truth, name) ? line.truth[name] : [], labelled = events.filter((event) => truth[event] in states.get(name));
      rows.push({ heading: labelled.length ? `${name} (dark bars mark the log's labels)` : name });
      const weights = [...ranks.flatMap((rank, at) => events.map((event) => [rank[event], percents[at][event]])), ...labelled.map((event) => [truth[event], 200])];
      for (const state of commonest(weights, MOST_BANDS)) {
        const marks = labelled.filter((event) => truth[event] === state).map((event) => bar(event, 0.25));
        rows.push({ label: states.get(name)[state], colour: data.colours[index % 6], marks, bars: events.map((event) => bar(event, chance(name, event, state) / 100)) });
      }
    });
    if (line.numbers.length) rows.push({ heading: "numbers" });
    for (const [label, percents] of line.numbers) rows.push({ label, colour: "#777", bars: events.map((event) => bar(event, percents[event] / 100)) });
    if (data.action) {
      rows.push({ heading: data.action });
      for (const action of commonest(events.map((event) => [line.actions[event], line.actions[event] >= 0]), MOST_ACTIONS))
        rows.push({ label: states.get(data.action)[action], colour: "#333", bars: events.filter((event) => line.actions[event] === action).map(tick) });
    }
    const high = Math.max(ODD, ...events.map((event) => line.surprise[event])), seen = new Set();
    rows.push({ heading: "events" }, ...ifSurprise({ label: `surprise, 0 to ${number(high)} nats`, colour: "#555", bars: events.map((event) => bar(event, Math.max(line.surprise[event], 0) / high)) }));
    rows.push({ label: "a session starts", colour: data.colours[5], bars: events.filter((event) => !seen.has(line.sessions[event]) && seen.add(line.sessions[event])).map(tick) });
    const eventAt = (at) => events.findLast((event) => lefts[event] <= start + at * span) ?? events[0];
    draw(byId("timeline"), rows, [0, 0.33, 0.66, 1].map((at) => [at, when(times[eventAt(at)])]));
    const cut = line.events > lefts.length ? ` These are the last ${number(lefts.length)} of ${number(line.events)} events.` : "";
    byId("timeline-note").textContent = `${number(data.timelines.length)} of ${number(counts.users)} users have a timeline. Bands show the three likeliest states at each event, and long pauses are cut short.${per.size ? " A copy's band shows the belief when it was last named." : ""}${cut}`;
    byId("timeline").onpointermove = (pointer) => {
      const event = eventAt((pointer.offsetX - LEFT) / (pointer.target.clientWidth - LEFT));
      const beliefs = targets.map((name) => `${titled(name)}: ${likeliest(line, name, event)}`);
      const action = line.actions[event] >= 0 ? [states.get(data.action)[line.actions[event]]] : [];
      byId("detail").textContent = [when(times[event]), ...action, ...beliefs, ...ifSurprise(`surprise ${line.surprise[event]}`)].join(" · ");
    };
  }

  // `source` has the values, beliefs and surprise of each of the `events`, and `place` gives its time or number.
  function list(title, source, events, place, note, from) {
    const worst = events.reduce((best, event, at) => (source.surprise[event] > source.surprise[events[best]] ? at : best), 0);
    from ??= worst - (worst % PAGE);
    const page = events.slice(from, from + PAGE), columns = source.values ? data.columns : [];
    byId("headings").replaceChildren();
    byId("events").replaceChildren();
    const given = columns.map((column) => (column.label ? `${column.name} in the log` : column.name));
    for (const heading of [data.timed ? "Time" : "Event", ...given, ...targets.map((name) => `Likeliest ${name}`), ...ifSurprise("Surprise")]) add(byId("headings"), "th", heading);
    for (const event of page) {
      const row = add(byId("events"), "tr");
      const beliefs = targets.map((name) => likeliest(source, name, event));
      for (const text of [when(place(event)), ...columns.map((_, at) => source.values[at][event]), ...beliefs, ...ifSurprise(source.surprise[event].toFixed(1))])
        add(row, "td", text).classList.toggle("long", text.length > LONG);
      row.classList.toggle("odd", source.surprise[event] > ODD);
    }
    const part = page.length < events.length ? `events ${number(from + 1)} to ${number(from + page.length)} of ${number(events.length)}` : `${number(events.length)} event${events.length === 1 ? "" : "s"}`;
    const lacking = source.values || !data.columns.length ? "" : " To keep the page small, it does not hold this user's values.";
    const shading = data.has_surprise ? ` Those with a surprise over ${ODD} are shaded.` : "";
    byId("events-note").textContent = `${title}: ${part}.${note}${shading}${lacking}`;
    byId("pages").hidden = events.length <= PAGE;
    for (const [id, to] of [["earlier", from - PAGE], ["later", from + PAGE]])
      Object.assign(byId(id), { disabled: to < 0 || to >= events.length, onclick: () => list(title, source, events, place, note, to) });
  }

  const named = (user, session) => `${user ? `User ${user}` : "The user"}${session ? `, session ${session}` : ""}`;

  function listSurprising({ user, session, events, listed }) {
    const kept = [...listed.surprise.keys()], note = kept.length < events ? ` They lie around the most surprising of its ${number(events)}.` : "";
    list(named(user, session), listed, kept, (event) => listed.times?.[event] ?? listed.start + event, note);
  }

  function chooseSession() {
    const line = data.timelines[byId("user").value], session = byId("session").value;
    if (!line) return;
    drawTimeline();
    const own = data.surprising.find((each) => each.user === line.user && `${each.number}` === session);
    const { times, events } = chosen(line, session);
    if (own && !(line.values && events.length === own.events)) listSurprising(own);
    else list(named(line.user, line.labels[session]), line, events, (event) => times[event], "");
  }

  function chooseSurprising(each) {
    const index = data.timelines.findIndex((line) => line.user === each.user);
    if (index >= 0 && each.number in data.timelines[index].labels) chooseUser(index, each.number);
    else (chooseUser(Math.max(index, 0)), listSurprising(each));
  }

  function chooseUser(index, session = "") {
    byId("user").value = index;
    byId("session").replaceChildren(new Option("all", ""));
    Object.entries(data.timelines[index]?.labels ?? {}).forEach(([key, label], turn) => byId("session").add(new Option(label || `number ${turn + 1}`, key)));
    byId("session").value = session;
    chooseSession();
  }

  data.timelines.forEach((line, index) => byId("user").add(new Option(`${line.user || "the user"} (${number(line.events)} events)`, index)));
  for (const each of data.surprising) {
    const row = add(byId("surprising"), "tr");
    for (const cell of [each.user, each.session, data.timed ? when(each.time) : "", each.events, each.surprise]) add(row, "td", cell);
    Object.assign(add(add(row, "td"), "a", "show"), { href: "#timelines", onclick: () => chooseSurprising(each) });
  }
  byId("user").onchange = () => chooseUser(byId("user").value);
  byId("session").onchange = chooseSession;
  onresize = () => (drawOverTime(), drawTimeline());
  drawOverTime();
  if (data.surprising.length) chooseSurprising(data.surprising[0]);
  else if (data.timelines.length) chooseUser(0);
  document.body.dataset.ready = "yes";
}

const packed = Uint8Array.from(atob(byId("data").textContent), (letter) => letter.charCodeAt(0));
new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json().then(show);
