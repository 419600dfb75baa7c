"""What ``stream`` says of each event, and at its end."""

from densemeans.cli.terminal import as_flag, count, say, written_lines
from densemeans.errors import worded
from densemeans.streaming.stream import FIRST_GROUPING
from densemeans.workflows.stream import events
from densemeans.workflows.stream.run import StreamResult


def announce(event: events.Event) -> None:
    """Put an event into words, on standard error."""
    say(_lines(event), err=True)


def _lines(event: events.Event) -> list[str]:
    match event:
        case events.ColumnsChosen(used, left_out):
            left = ", ".join(f"{name} ({reason})" for name, reason in left_out.items())
            return [f"Using {count(len(used), 'column')}." + f" Left out: {left}." * bool(left)]
        case events.NewCluster(cluster, row, traits):
            values = (
                f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in traits.items()
            )
            where = f"first seen in row {row + 1:,} of the stream"
            return [f"New cluster {cluster}, {where}: {', '.join(values)}"]
        case events.MalformedRows(faults):
            return [f"{worded([fault], as_flag)}; passed through unlabelled." for fault in faults]
        case events.Resumed(name, line):
            return [f"Resuming {name} after line {line:,}."]
        case events.UnfinishedRow(name):
            return [f"The last row of {name} has no end yet, so it waits for one."]
        case events.NewFile(name):
            return [f"{name} is a new file. If the last one had more rows, stream it too."]


def closing_lines(result: StreamResult, output: str) -> list[str]:
    """What was written, and how far the model has come."""
    lines, seen, found = written_lines(output, result.written), result.n_seen, result.n_clusters
    if result.malformed:
        lines.append(f"Passed {count(result.malformed, 'malformed row')} through unlabelled.")
    lines.append(f"The model has seen {count(seen, 'row')}, in {count(found, 'cluster')}.")
    if seen < FIRST_GROUPING and not found:
        lines.append(f"Clusters start after {FIRST_GROUPING} rows; for fewer, use fit.")
    return lines
