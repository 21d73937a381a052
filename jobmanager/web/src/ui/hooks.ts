import { useEffect, useState } from "preact/hooks";
import { call, pause, problemOf, type Problem } from "../api/http";

export interface Polled<Answer> {
  /** The last answer, which stays while later calls fail. */
  data?: Answer;
  answeredAt?: number;
  problem?: Problem;
}

/** Fetches a route again and again while the page can be seen. No path means nothing to fetch. */
export function usePolled<Answer>(path: string | undefined, millis = 1000): Polled<Answer> {
  const [polled, setPolled] = useState<Polled<Answer> & { path?: string }>({});
  useEffect(() => {
    if (path === undefined) return;
    let isWanted = true;
    let answeredAt: number | undefined;
    const poll = async (): Promise<void> => {
      for (let data: Answer | undefined; isWanted; await pause(millis)) {
        if (document.hidden && data) continue;
        let problem: Problem | undefined;
        try {
          data = await call<Answer>("GET", path);
          answeredAt = Date.now();
        } catch (error) {
          problem = problemOf(error);
        }
        if (isWanted) setPolled({ path, data, answeredAt, problem });
      }
    };
    void poll();
    return () => (isWanted = false);
  }, [path, millis]);
  return polled.path === path ? polled : {};
}

export function useWindowEvent(name: string, handle: () => void): void {
  useEffect(() => {
    window.addEventListener(name, handle);
    return () => window.removeEventListener(name, handle);
  }, [name, handle]);
}
