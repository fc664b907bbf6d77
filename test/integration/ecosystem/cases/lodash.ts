import _ from 'lodash';

_.mixin({ initials: (name: string) => _.map(_.words(name), _.head).join('') });
_.templateSettings.interpolate = /\[\[(.+?)\]\]/g;

export const rows = ['Green Tea', 'Sour Cherry Jam'];
export const compute = (name: string) => _.template('([[ short ]])')({ short: _.initials(name) });
