import { type History, recordOf } from "../history.ts";

const bare = (text: string) => text.replace(/\s/g, "");

/** The prose that a reader had seen of a response is in the journal, even if the response ended in a crash. */
export function* shownWordsKept({ events }: History): Generator<string> {
  let [round, shown] = [0, ""];
  for (const event of events) {
    if (recordOf(event, "run.started")) round = 0;
    if (recordOf(event, "round.started")) [round, shown] = [round + 1, ""];
    if (event.type === "shown" && event.round === round && !event.deposed) shown += event.text;
    const ended = recordOf(event, "round.ended");
    if (ended?.facts.stop === "crashed" && !bare(ended.content.prose).includes(bare(shown)))
      yield `round ${ended.facts.round} lost words that had been shown: ${JSON.stringify(shown)}`;
  }
}
