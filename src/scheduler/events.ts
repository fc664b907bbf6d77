import type { ContextEvents } from '../api/events.js';

export type Report = {
  [Name in keyof ContextEvents]: { type: 'report'; name: Name; event: ContextEvents[Name] };
}[keyof ContextEvents];

export const EVENT_NAMES: (keyof ContextEvents)[] = [
  'jobStart',
  'jobEnd',
  'stageStart',
  'stageEnd',
  'taskEnd',
  'executorAdded',
  'executorLost',
  'executorSetAside',
];
