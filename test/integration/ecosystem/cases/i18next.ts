import i18next from 'i18next';

await i18next.init({
  lng: 'de',
  resources: { de: { translation: { cup_one: 'eine Tasse', cup_other: '{{count}} Tassen' } } },
});

export const rows = [1, 3];
export const compute = (count: number) => i18next.t('cup', { count });
